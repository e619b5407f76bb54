"""A summary of an installed module: what it defines, and which other names each definition uses."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterable, Iterator
from enum import IntFlag, auto
from typing import NamedTuple

from mplint.base.reading import parse_python
from mplint.map.reading import is_main_guard

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_WITHOUT_NAMES = frozenset({"annotation", "returns", "ctx", "op", "ops", "type_params"})
_STREAMS = ("sys.stdout", "sys.stderr")


class Trait(IntFlag):
    IS_CLASS = auto()
    #: It stores or returns a lambda, or a function or class that it defines.
    LEAKS_LOCAL = auto()
    HOOKS_CONSOLE = auto()
    POLLS_PROCESS = auto()


class Definition(NamedTuple):
    """Names are dotted, and begin with a global of the module or, after a colon, as an import would."""

    #: What it cannot be understood without: bases, a metaclass, decorators, or the value that it is another name for.
    needs: list[str]
    uses: list[str]
    #: Those of `uses` whose results it stores on an object or in a global or, if it is a function, returns.
    keeps: list[str]
    traits: int


class Statement(NamedTuple):
    """One that can be left out, unless one of the names that it defines is wanted."""

    names: list[str]
    first_row: int
    last_row: int
    column: int


class Survey(NamedTuple):
    #: By global, what imports bind it to.
    imports: dict[str, list[str]]
    starred: list[str]
    definitions: dict[str, Definition]
    statements: list[Statement]

    def encode(self) -> bytes:
        return json.dumps(self, separators=(",", ":")).encode()

    @classmethod
    def decode(cls, data: bytes) -> Survey:
        imports, starred, definitions, statements = json.loads(data)
        definitions = {name: Definition(*row) for name, row in definitions.items()}
        return cls(imports, starred, definitions, [Statement(*row) for row in statements])

    def excerpt(self, text: str, wanted: Iterable[str]) -> str:
        """The module's text without the other definitions. Every line that is left stays where it is."""
        lines, kept = text.split("\n"), set(wanted)
        for names, first, last, column in self.statements:
            if kept.isdisjoint(names):
                lines[first - 1 : last] = [lines[first - 1][:column] + "pass" * bool(column), *[""] * (last - first)]
        return "\n".join(lines)


def survey(text: str) -> Survey | None:
    """None if this interpreter cannot parse the module."""
    tree = parse_python(text)
    if tree is None:
        return None
    found = Survey({}, [], {}, [])
    statements = list(_top_level(tree.body))
    for index, statement in enumerate(statements):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for name, target in _bound_by(statement):
                (found.starred if name == "*" else found.imports.setdefault(name, [])).append(target)
            continue
        names = _defined_by(statement)
        definition = _definition(statement) if names else Definition([], [], [], 0)
        for name in names:
            found.definitions[name] = _merged(found.definitions.get(name), definition)
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        last = statement.end_lineno or first
        shares_a_line = any(
            other is not statement and other.lineno <= last and first <= (other.end_lineno or 0)
            for other in statements[max(index - 1, 0) : index + 2]
        )
        if (names or is_main_guard(statement)) and not shares_a_line:
            found.statements.append(Statement(names, first, last, statement.col_offset))
    return found


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    pending = body[::-1]
    while pending:
        match statement := pending.pop():
            case ast.If(_, first, second) if not is_main_guard(statement):
                pending += [*first, *second][::-1]
            case ast.Try(first, handlers, second, last):
                pending += [*first, *(inner for handler in handlers for inner in handler.body), *second, *last][::-1]
            case ast.With(_, first):
                pending += first[::-1]
            case _:
                yield statement


def _bound_by(statement: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    for alias in statement.names:
        if isinstance(statement, ast.Import):
            top = alias.name.partition(".")[0]
            yield alias.asname or top, alias.name if alias.asname else top
        else:
            module = "." * statement.level + (statement.module or "")
            separator = "." if statement.module else ""
            yield alias.asname or alias.name, module if alias.name == "*" else f"{module}{separator}{alias.name}"


def _defined_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name) | ast.AnnAssign(ast.Name(name)):
            return [name]
        case ast.Assign(targets) if all(isinstance(target, ast.Name) for target in targets):
            return [_dotted(target) for target in targets]
    return []


def _merged(first: Definition | None, second: Definition) -> Definition:
    if first is None:
        return second
    return Definition(
        first.needs + second.needs, first.uses + second.uses, first.keeps + second.keeps, first.traits | second.traits
    )


def _definition(statement: ast.stmt) -> Definition:
    walk = _Walk(statement)
    needed: list[ast.expr] = [*getattr(statement, "decorator_list", ())]
    match statement:
        case ast.ClassDef(_, bases, keywords):
            needed += [*bases, *(keyword.value for keyword in keywords)]
            walk.traits |= Trait.IS_CLASS
        case ast.Assign(_, value) | ast.AnnAssign(_, _, ast.expr() as value):
            needed += [value] if _dotted(value) else []
            walk.keep(value)
    needs = (_dotted(getattr(node, "func", node.value if isinstance(node, ast.Subscript) else node)) for node in needed)
    return Definition(walk.spelled(needs), walk.spelled(walk.uses), walk.spelled(walk.kept()), walk.finished_traits())


class _Walk:
    """Everything that one statement mentions, its annotations aside. Scopes are not told apart."""

    def __init__(self, statement: ast.stmt) -> None:
        self.uses: set[str] = set()
        self.traits = Trait(0)
        self._kept: set[str] = set()
        self._imports: dict[str, str] = {}
        self._variables: set[str] = set()
        #: By variable, the values that it is given; by method, those that it returns.
        self._values: dict[str, list[ast.expr]] = {}
        self._nested: set[str] = set()
        members = statement.body if isinstance(statement, ast.ClassDef) else []
        self._outer = {statement, *members}
        #: Where what the present function returns is noted. None if it counts as kept whoever calls it.
        self._results: list[ast.expr] | None = None
        for member in members:
            call = _call_on_self(member)
            self._results = self._values.setdefault(call, []) if call else None
            self._walk([member])
        self._results = None
        self._walk(
            [node for node in ast.iter_child_nodes(statement) if node not in self._outer] if members else [statement]
        )

    def _walk(self, pending: list[ast.AST]) -> None:
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Name | ast.Attribute) and (name := _dotted(node)):
                self._mention(node, name)
            elif type(node) is not ast.Constant:
                self._note(node)
                for field in node._fields:
                    if field not in _WITHOUT_NAMES:
                        child = getattr(node, field)
                        if type(child) is list:
                            pending += [item for item in child if isinstance(item, ast.AST)]
                        elif isinstance(child, ast.AST):
                            pending.append(child)

    def _mention(self, node: ast.Name | ast.Attribute, name: str) -> None:
        if type(node.ctx) is ast.Load:
            self.uses.add(name)
            if name.endswith(".is_alive"):
                self.traits |= Trait.POLLS_PROCESS
        elif type(node) is ast.Name:
            self._variables.add(name)
        elif name.startswith(_STREAMS):
            self.traits |= Trait.HOOKS_CONSOLE

    def _note(self, node: ast.AST) -> None:
        if type(node) is ast.Call:
            callee = getattr(node.func, "id", "")
            if callee in ("getattr", "setattr") and node.args and _dotted(node.args[0]) == "sys":
                self.traits |= Trait.HOOKS_CONSOLE
            elif getattr(node.func, "attr", "") == "__init__":  # a base class stores what it is given
                for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
                    self.keep(argument)
        elif type(node) is ast.arg:
            self._variables.add(node.arg)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Name):
                    self._values.setdefault(target.id, []).append(node.value)
                else:
                    self.keep(node.value)
        elif type(node) is ast.Return and node.value:
            self.keep(node.value) if self._results is None else self._results.append(node.value)
        elif isinstance(node, _Function | ast.ClassDef) and node not in self._outer:
            self._nested.add(node.name)
        elif type(node) is ast.arguments:
            for default in filter(None, (*node.defaults, *node.kw_defaults)):
                self.keep(default)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self._imports.update(_bound_by(node))

    def keep(self, value: ast.expr) -> None:
        pending = [value]
        while pending:
            match node := pending.pop():
                case ast.Lambda():
                    self.traits |= Trait.LEAKS_LOCAL
                case ast.Name() | ast.Attribute():
                    self._kept.add(_dotted(node))
                case ast.Call(callee, arguments, keywords):
                    pending += [callee, *arguments, *(keyword.value for keyword in keywords if keyword.arg != "key")]
                case ast.List(items) | ast.Tuple(items) | ast.Dict(_, items) | ast.BoolOp(_, items):
                    pending += items
                case ast.IfExp(_, first, second):
                    pending += first, second
                case ast.ListComp(item) | ast.DictComp(_, item):
                    pending.append(item)

    def kept(self) -> set[str]:
        """With what the variables among them were given."""
        while names := self._kept & self._values.keys():
            for value in [value for name in names for value in self._values.pop(name)]:
                self.keep(value)
        return self._kept

    def finished_traits(self) -> int:
        return int(self.traits | (Trait.LEAKS_LOCAL if self.kept() & self._nested else 0))

    def spelled(self, names: Iterable[str]) -> list[str]:
        found = set()
        for name in names:
            first, dot, rest = name.partition(".")
            if first in self._imports:
                found.add(f":{self._imports[first]}{dot}{rest}")
            elif first and first not in self._variables:
                found.add(name)
        return sorted(found)


def _call_on_self(member: ast.stmt) -> str:
    """`self.name` for a method of an instance; else the empty string."""
    if not isinstance(member, _Function) or not member.args.args:
        return ""
    is_factory = not {"classmethod", "staticmethod"}.isdisjoint(map(_dotted, member.decorator_list))
    return "" if is_factory else f"{member.args.args[0].arg}.{member.name}"


def _dotted(node: ast.AST) -> str:
    """`a.b.c`, or the empty string for any other expression."""
    tail = ""
    while type(node) is ast.Attribute:
        tail, node = f".{node.attr}{tail}", node.value
    return node.id + tail if type(node) is ast.Name else ""

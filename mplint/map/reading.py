"""Summarises a file with the standard library's parser, at a tenth of the cost of lowering it."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from mplint.base.reading import parse_python
from mplint.map.summary import ANY, Block, Filler, Mark, Summary, entry
from mplint.workspace.imported import import_statements

APPENDS = frozenset({"append", "appendleft", "add", "insert"})
EXTENDS = frozenset({"extend", "extendleft", "update"})
MUTATORS = APPENDS | EXTENDS | {"setdefault"}
#: Longer strings are prose.
LONGEST_STRING = 200
#: A literal with more items, all of them constants, is data. Its first few stand for the rest.
_LONGEST_LITERAL, _ITEMS_KEPT = 500, 16
_WITHOUT_SELF = frozenset({"staticmethod", "classmethod", "__new__", "__init_subclass__"})
_NO_CODE = frozenset({"ctx", "op", "ops", "type_comment", "kind", "conversion"})
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Words = defaultdict[Mark, set[str]]


def summarise(text: str) -> Summary:
    reader = _Reader(text)
    if (tree := parse_python(text)) is None:
        reader.read(import_statements(text.encode(errors="replace")))
        return Summary([], [], [], reader.imports)
    reader.read_module(tree)
    pieces = ["".join([entry(mark, word) for mark in piece for word in piece[mark]]) for piece in reader.pieces]
    return Summary(reader.blocks, reader.fillers, pieces, reader.imports)


def is_main_guard(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]), _, []):
            return True
    return False


class _Reader:
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._words: _Words = defaultdict(set)
        self.pieces = [self._words]
        self.blocks: list[Block] = []
        self.fillers: list[Filler] = []
        self.imports: list[tuple[str, str]] = []
        self._self = ""
        self._is_in_function = self._is_in_class = False

    def read_module(self, tree: ast.Module) -> None:
        self._docstring(tree.body)
        self.read(tree.body)
        steps = (each for each in tree.body if not (isinstance(each, _Function | ast.ClassDef) or is_main_guard(each)))
        if any(type(node) is ast.Call for step in steps if not _is_data(step) for node in ast.walk(step)):
            self._words[Mark.WORK].add(ANY)

    def read(self, nodes: Iterable[Any]) -> None:
        """The hottest loop of a summary, so the commonest nodes are dealt with in place."""
        words = self._words
        for node in nodes:
            kind = type(node)
            if kind is ast.Name:
                if type(node.ctx) is ast.Load:
                    words[_READ].add(node.id)
                elif not self._is_in_function:
                    words[Mark.BIND].add(node.id)
            elif kind is ast.Constant:
                if type(text := node.value) is str and 0 < len(text) <= LONGEST_STRING and text.isprintable():
                    words[_TEXT].add(text)
            elif reader := _READERS.get(kind):
                reader(self, node)
            else:
                for field in _CHILDREN[kind]:
                    child = getattr(node, field)
                    self.read(child if type(child) is list else (child,))

    def _attribute(self, node: ast.Attribute) -> None:
        is_own = type(node.value) is ast.Name and node.value.id == self._self
        if type(node.ctx) is ast.Store:
            self._store(node.attr, is_own)
            self._changed(node.value)
        else:
            self._words[_OWN_ATTRIBUTE if is_own else _ATTRIBUTE].add(node.attr)
        self.read((node.value,))

    def _store(self, name: str, is_own: bool) -> None:
        self._words[Mark.OWN_STORE if is_own else Mark.STORE].update((name, ANY) if is_own else (name,))

    def _changed(self, holder: ast.expr) -> None:
        while type(holder) is ast.Subscript:
            holder = holder.value
        self._words[Mark.CHANGE].update(filter(None, [_last_name(holder)]))

    def _subscript(self, node: ast.Subscript) -> None:
        if type(node.ctx) is ast.Store:
            self._changed(node.value)
        self.read((node.value, node.slice))

    def _call(self, node: ast.Call) -> None:
        callee, arguments, name = node.func, node.args, _last_name(node.func)
        if name:
            self._words[_METHOD_CALL if type(callee) is ast.Attribute else _CALL].add(name)
        if name in MUTATORS and type(callee) is ast.Attribute:
            self._changed(callee.value)
        elif name in ("isinstance", "issubclass"):
            self._types(*arguments[1:])
            arguments = arguments[:1]
        elif name in ("getattr", "setattr", "__setattr__") and len(arguments) > 1:
            attribute = arguments[1].value if isinstance(arguments[1], ast.Constant) else ANY
            is_own = _last_name(arguments[0]) == self._self != ""
            if type(attribute) is str and attribute.isprintable() and name == "getattr":
                self._words[_OWN_ATTRIBUTE if is_own else _ATTRIBUTE].add(attribute)
            elif type(attribute) is str and attribute.isprintable():
                self._store(attribute, is_own)
        self.read((callee, *arguments))
        for keyword in node.keywords:
            self._words[_KEYWORD].add(keyword.arg or "**")
            self.read((keyword.value,))

    def _types(self, *annotations: ast.expr | None) -> None:
        for node in annotations:
            if isinstance(node, ast.Name | ast.Attribute):
                self._words[Mark.TYPE].add(_last_name(node))
                self._types(getattr(node, "value", None))
            elif isinstance(node, ast.Constant):
                quoted = node.value.replace("[", " ").replace("]", " ") if type(node.value) is str else ""
                self._words[Mark.TYPE].update(quoted.replace(".", " ").replace("|", " ").split())
            elif isinstance(node, ast.Subscript | ast.BinOp | ast.Tuple | ast.List):
                self._types(*(child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)))
            else:
                self.read((node,))

    def _assignment(self, node: ast.Assign | ast.AnnAssign) -> None:
        if isinstance(node, ast.AnnAssign):
            self._types(node.annotation)
        self.read(node.targets if isinstance(node, ast.Assign) else (node.target,))
        if not self._is_in_function and (filler := self._filler(node.value)):
            self.fillers.append(filler)
            self.read([*getattr(node.value, "keys", ())[:_ITEMS_KEPT], *_items(node.value)[:_ITEMS_KEPT]])
        else:
            self.read((node.value,))

    def _augmented_assignment(self, node: ast.AugAssign) -> None:
        self.read((node.target, node.value))
        if isinstance(node.target, ast.Name | ast.Attribute):
            is_own = _last_name(getattr(node.target, "value", None)) == self._self != ""
            mark = _READ if isinstance(node.target, ast.Name) else _OWN_ATTRIBUTE if is_own else _ATTRIBUTE
            self._words[mark].add(_last_name(node.target))

    def _filler(self, literal: ast.expr | None) -> Filler | None:
        items = _items(literal)
        if len(items) <= _LONGEST_LITERAL or not _is_data(literal):
            return None
        ends = [(item.end_lineno or 0, item.end_col_offset or 0) for item in (items[_ITEMS_KEPT - 1], items[-1])]
        rests = ("\n".join(self._lines[row - 1 : row + 1]).encode()[column:] for row, column in ends)
        after = [rest.lstrip()[:1] for rest in rests]
        # Anything else after an item may be a parenthesis of its own, whose twin would go with the filler.
        is_plain = after[0] == b"," and (after[1] == b"," or (not isinstance(literal, ast.Tuple) and after[1] in b"]}"))
        return Filler(*ends[0], *ends[1]) if is_plain and after[1] else None

    def _define(self, mark: Mark, name: str) -> None:
        self._words[mark].add(name)
        if self._is_in_function:
            self._words[Mark.LOCAL].add(ANY)

    def _lambda(self, node: ast.Lambda) -> None:
        self._words[Mark.LOCAL].add(ANY)
        self.read((node.args, node.body))

    def _function(self, node: _Function) -> None:
        parameters = node.args
        positional = [*parameters.posonlyargs, *parameters.args]
        every = [*positional, *parameters.kwonlyargs, *filter(None, (parameters.vararg, parameters.kwarg))]
        self._define(Mark.FUNCTION, node.name)
        self._types(node.returns, *(parameter.annotation for parameter in every if parameter.annotation))
        self.read((*node.decorator_list, *parameters.defaults, *parameters.kw_defaults))
        around = self._words, self._self, self._is_in_function, self._is_in_class
        if self._is_in_class:
            has_self = positional and _WITHOUT_SELF.isdisjoint([node.name, *map(_last_name, node.decorator_list)])
            self._self = positional[0].arg if has_self else ""
        elif any(parameter.arg == self._self for parameter in every):
            self._self = ""
        if not self._is_in_function and (block := self._block(node.body)):
            code = self._block(node.body[1:]) if _is_docstring(node.body[0]) else None
            self.blocks.append(block._replace(def_row=node.lineno, code_row=(code or block).first_row))
            self._words = defaultdict(set)
            self.pieces.append(self._words)
        self._is_in_function, self._is_in_class = True, False
        self.read(node.body)
        self._words, self._self, self._is_in_function, self._is_in_class = around

    def _class(self, node: ast.ClassDef) -> None:
        self._define(Mark.CLASS, node.name)
        self._words[Mark.CLASS].add(ANY)
        self.read(node.decorator_list)
        for base in node.bases:
            named = base.value if isinstance(base, ast.Subscript) else base
            if isinstance(named, ast.Name | ast.Attribute):
                self._words[Mark.BASE].add(_last_name(named))
            self._types(base)
        for keyword in node.keywords:
            self._words[Mark.METACLASS if keyword.arg == "metaclass" else _KEYWORD].add(_last_name(keyword.value))
            self.read((keyword.value,))
        if not self._is_in_function:
            self._docstring(node.body)
        around, self._is_in_class = self._is_in_class, True
        self.read(node.body)
        self._is_in_class = around

    def _docstring(self, body: list[ast.stmt]) -> None:
        is_alone = body and _is_docstring(body[0]) and (len(body) == 1 or self._block(body[1:]))
        if is_alone and (block := self._block(body[:1])):
            self.blocks.append(block)

    def _block(self, statements: list[ast.stmt]) -> Block | None:
        """The rows of these statements, if the first of them begins a line."""
        if not statements:
            return None
        first = statements[0]
        row = first.lineno
        if decorators := getattr(first, "decorator_list", ()):
            row = decorators[0].lineno
            if not self._lines[row - 1].lstrip().startswith("@"):
                return None
        is_continued = row > 1 and self._lines[row - 2].endswith("\\")
        last = statements[-1].end_lineno or row
        if is_continued or self._lines[row - 1][: first.col_offset].strip() or self._lines[last - 1].endswith("\\"):
            return None
        return Block(row, last)

    def _expression_statement(self, node: ast.Expr) -> None:
        if type(node.value) is not ast.Constant:
            self.read((node.value,))

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                module, name = "." * node.level + (node.module or ""), alias.name
            else:
                module, name = alias.name, ""
            parts = module.split(".")
            self.imports.append((module, name))
            self._words[Mark.MODULE].update(parts)
            self._words[Mark.IMPORT].update([ANY, name] if name else [ANY, parts[0], parts[-1]])
            if alias.asname and alias.asname != alias.name:  # its uses go by another word
                self._words[_READ].add(name or parts[-1])
                self.read([ast.Name(alias.asname, ast.Store())])

    def _global(self, node: ast.Global) -> None:
        self._words[Mark.BIND].update(node.names)


def _last_name(node: ast.AST | None) -> str:
    return node.id if type(node) is ast.Name else node.attr if type(node) is ast.Attribute else ""


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _items(literal: ast.AST | None) -> list[ast.expr]:
    return literal.values if isinstance(literal, ast.Dict) else getattr(literal, "elts", [])


def _is_data(node: ast.AST | None) -> bool:
    if type(node) is ast.Constant:
        return True
    if isinstance(node, ast.List | ast.Tuple | ast.Set | ast.Dict):
        return all(map(_is_data, _items(node))) and all(map(_is_data, getattr(node, "keys", ())))
    if isinstance(node, ast.Assign):
        return _is_data(node.value)
    return isinstance(node, ast.UnaryOp) and _is_data(node.operand)


class _Children(dict[type, tuple[str, ...]]):
    def __missing__(self, kind: type) -> tuple[str, ...]:
        self[kind] = tuple(field for field in getattr(kind, "_fields", ()) if field not in _NO_CODE)
        return self[kind]


_CHILDREN = _Children()
_READ, _TEXT, _KEYWORD, _CALL, _METHOD_CALL = Mark.READ, Mark.TEXT, Mark.KEYWORD, Mark.CALL, Mark.METHOD_CALL
_ATTRIBUTE, _OWN_ATTRIBUTE = Mark.ATTRIBUTE, Mark.OWN_ATTRIBUTE
_READERS: dict[type, Callable[[_Reader, Any], None]] = {
    ast.Attribute: _Reader._attribute,
    ast.Subscript: _Reader._subscript,
    ast.Call: _Reader._call,
    ast.AugAssign: _Reader._augmented_assignment,
    ast.ClassDef: _Reader._class,
    ast.Expr: _Reader._expression_statement,
    ast.Lambda: _Reader._lambda,
    ast.Global: _Reader._global,
    **dict.fromkeys((ast.Assign, ast.AnnAssign), _Reader._assignment),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), _Reader._function),
    **dict.fromkeys((ast.Import, ast.ImportFrom), _Reader._import),
}

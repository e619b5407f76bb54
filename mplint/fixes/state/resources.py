"""MP104 and MP503: an object's handle is opened in each process that uses it."""

from __future__ import annotations

import re
from dataclasses import dataclass

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.imports import import_of
from mplint.fixes.editing.nodes import (
    argument,
    assignment,
    calls_in,
    dotted,
    is_constant,
    last_name,
    methods,
    only_small,
    string_value,
)
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.editing.scopes import descendants
from mplint.fixes.state import locks
from mplint.fixes.state.pickled_state import add_methods, edit_state
from mplint.fixes.state.reopening import Reopening, lazy_tests
from mplint.fixes.state.views import make_list

_MOVES_POSITION = frozenset({"read", "readline", "readlines", "seek", "readinto"})
_OPENERS = frozenset({"open", "File", "ZipFile", "Environment", "connect", "load", "Dataset", "TarFile"})
_TRANSACTIONS = frozenset({"begin"})
_STATEFUL = re.compile(r"cursor|\w*[rR]eader|iter|mmap|map|zip|enumerate|islice|TextIOWrapper|group|get")


def fix(job: Job) -> Rewrite:
    if job.hint("kind") == "dict view":
        return make_list(job)
    if job.hint("kind") != "handle":
        return locks.fix(job)
    draft, call = job.locate(cst.Call, whole=True)
    if tests := lazy_tests(draft, call):
        owner = draft.statement.enclosing(call, cst.ClassDef)
        code = draft.statement.code(owner or call)
        _check_only_reads(draft, call, code)
        is_lmdb = "lmdb" in dotted(call.func)
        keeps_position = last_name(call) == "open" and not is_lmdb and ".seek(" not in code
        return Reopening(job, draft, call, tests).rewrite(keeps_position=keeps_position)
    return _LazyHandle(job, draft, call).rewrite()


def _check_only_reads(draft: Draft, call: cst.Call, class_code: str) -> None:
    name = last_name(call)
    if name not in _OPENERS:
        raise DeclinedError("the fix does not know how to open this again")
    if any(string_value(item.value) in (":memory:", "") for item in call.args[:1]):
        raise DeclinedError("a database in memory cannot be opened again")
    if name == "connect":
        if re.search(r"(?i)\b(?:insert|update|delete|create|attach|pragma)\b|row_factory|create_function", class_code):
            raise DeclinedError("the class changes the connection or writes through it")
        draft.risk("each process has its own connection, and sees only what the others have committed")
    elif "lmdb" in dotted(call.func):
        if "write=True" in class_code:
            raise DeclinedError("the class writes to the database")
        if re.search(r"self\.\w+ = .*\bbuffers=True", class_code):
            raise DeclinedError("its buffers last only as long as the transaction that the class keeps")
    else:
        owner = call.func.value if isinstance(call.func, cst.Attribute) and name == "open" else None
        is_method = owner and not (dotted(owner) and draft.statement.names.within(owner)[0].variable.is_global)
        mode = argument(call, "mode", 0 if is_method else 1)
        if mode is not None and not re.fullmatch(r"r[bt]?(?::\w*)?", string_value(mode) or ""):
            raise DeclinedError("the handle may write, and opening it again could lose data")


@dataclass(frozen=True)
class _Part:
    """An attribute that `__init__` takes from the handle, such as a table of an HDF5 file."""

    name: str
    value: cst.BaseExpression


class _LazyHandle:
    def __init__(self, job: Job, draft: Draft, call: cst.Call) -> None:
        self._job, self._draft, self._statement, self._call = job, draft, draft.statement, call
        statement = self._statement
        owner = statement.enclosing(call, cst.ClassDef)
        initializer = methods(owner).get("__init__") if owner else None
        pair = assignment(only_small(statement.line_of(call)))
        if not owner or not initializer or not pair or statement.line_of(call) not in initializer.body.body:
            raise DeclinedError("the fix covers only a handle that a plain assignment in `__init__` opens")
        self._owner, self._initializer, (self._target, self._value) = owner, initializer, pair
        self._is_local = isinstance(self._target, cst.Name)
        if not self._is_local and not re.fullmatch(r"self\.\w+", dotted(self._target)):
            raise DeclinedError("the handle is not stored directly on `self`")
        self._name = last_name(self._target)
        self._code = statement.code(owner)
        self._saved: dict[str, str] = {}
        self._taken: set[str] = set()
        #: The imports inside `__init__` that opening the handle needs, by name.
        self._imports: dict[str, cst.BaseSmallStatement | None] = {}

    def rewrite(self) -> Rewrite:
        draft, unit = self._draft, self._draft.document.indent_unit
        self._check_reopening()
        if self._is_local:
            self._name = self._free_attribute(self._name, private=False)
            for use in self._uses():
                draft.replace(use, f"self.{self._name}")
        parts = self._parts()
        for name in (self._name, *(part.name for part in parts)):
            self._check_single_store(name)
        self._check_position()
        cache = self._free_attribute(f"{self._name.lstrip('_')}{'_handle' if self._name.startswith('_') else ''}")
        self._close_only_if_open(cache)
        # lmdb refuses to open a path twice in one process, and its forked handles are safe to read.
        is_lmdb = "lmdb" in dotted(self._call.func)
        marker = cache if is_lmdb else f"{cache}_pid"
        opening, lines = self._detached(self._value, f"self.{cache} = ")
        fields = list(dict.fromkeys([cache, marker]))
        self._replace_line(self._value, [*lines, *(f"self.{field} = None" for field in fields)])
        body = [layout.reindent("\n".join([*self._moved_imports(), opening]), "", unit)]
        if is_lmdb:
            body.insert(0, f"if self.{cache} is None:")
        else:
            pid = f"{draft.spell('os')}.getpid()"
            body = [f"if self.{marker} != {pid}:", *body, f"{unit}self.{marker} = {pid}"]
        note = "# A handle cannot be pickled or shared, so each process opens its own."
        definitions = [self._property(self._name, [note, *body, f"return self.{cache}"])]
        for part in parts:
            code, lines = self._detached(part.value, "return ")
            self._replace_line(part.value, lines)
            definitions.append(self._property(part.name, [code]))
        add_methods(draft, self._owner, definitions)
        quoted = draft.document.quoted
        edit_state(
            self._job, draft, self._owner, lambda state: [f"{state}[{quoted(field)}] = None" for field in fields]
        )
        draft.risk("the file is opened when first used, so it must still be there")
        return draft.finish(f"Open `{self._name}` once in each process")

    def _moved_imports(self) -> list[str]:
        statement, lines = self._statement, []
        for name, small in self._imports.items():
            assert small
            lines += [import_of(small, name), ""]
            others = (item for item in statement.names.within(self._initializer) if item.node.value == name)
            is_spent = all(item.writes or statement.contains(self._value, item.node) for item in others)
            if is_spent and statement.code(statement.line_of(small)).strip() == import_of(small, name):
                self._draft.remove([small])
        return lines

    def _property(self, name: str, body: list[str]) -> list[str]:
        unit = self._draft.document.indent_unit
        return ["@property", f"def {name}(self):", layout.reindent("\n".join(body), "", unit)]

    def _check_reopening(self) -> None:
        if self._value is not self._call and not self._is_part(self._value, self._call):
            raise DeclinedError("the fix does not know how to open this again")
        _check_only_reads(self._draft, self._call, self._code)

    def _close_only_if_open(self, cache: str) -> None:
        """Going through the property would open the file just to close it."""
        statement, unit = self._statement, self._draft.document.indent_unit
        for call in calls_in(self._owner):
            small = only_small(statement.line_of(call))
            is_statement = isinstance(small, cst.Expr) and small.value is call
            if (
                dotted(call.func) == f"self.{self._name}.close"
                and is_statement
                and not statement.contains(self._initializer, call)
            ):
                self._replace_line(call, [f"if self.{cache} is not None:", f"{unit}self.{cache}.close()"])
        for node in descendants(self._owner):
            if isinstance(node, cst.If) and not statement.contains(self._initializer, node):
                tested = node.test.left if isinstance(node.test, cst.Comparison) else node.test
                closes = any(dotted(call.func) == f"self.{self._name}.close" for call in calls_in(node.body))
                if closes and dotted(tested) == f"self.{self._name}":
                    self._draft.replace(tested, f"self.{cache}")

    def _uses(self) -> list[cst.CSTNode]:
        """Of the handle, in `__init__`."""
        if isinstance(self._target, cst.Name):
            variable = self._statement.names.variable(self._target)
            if len(variable.writes) > 1:
                raise DeclinedError(f"`{variable.name}` is bound more than once")
            return [read.node for read in variable.reads]
        found = descendants(self._initializer)
        return [node for node in found if dotted(node) == dotted(self._target) and node is not self._target]

    def _is_part(self, value: cst.CSTNode, handle: cst.CSTNode) -> bool:
        while value is not handle:
            if (
                isinstance(value, cst.Call)
                and last_name(value) in _TRANSACTIONS
                and isinstance(value.func, cst.Attribute)
            ):
                value = value.func.value
            elif isinstance(value, cst.Subscript) and _is_key(value):
                value = value.value
            else:
                return False
        return True

    def _parts(self) -> list[_Part]:
        statement, parts = self._statement, []
        for use in self._uses():
            line = statement.line_of(use)
            pair = assignment(only_small(line))
            is_stored = pair is not None and dotted(pair[0]).startswith("self.")
            if pair and is_stored and self._is_part(pair[1], use) and line in self._initializer.body.body:
                parts.append(_Part(last_name(pair[0]), pair[1]))
            elif pair and is_stored and (self._is_part(pair[1], use) or _STATEFUL.fullmatch(last_name(pair[1]))):
                raise DeclinedError(f"`{dotted(pair[0])}` keeps hold of the first handle")
        return parts

    def _check_single_store(self, name: str) -> None:
        """A property without a setter refuses stores, also from subclasses and other code."""
        stores = rf"\.{name}\s*(?::[^=\n]+)?=(?!=)|\bdel\s+\w+\.{name}\b"
        if len(re.findall(stores, self._code)) > 1 or name in methods(self._owner):
            raise DeclinedError(f"`self.{name}` is assigned in more than one place")
        subclass = rf"(?s)class \w+\([^)]*\b{self._owner.name.value}\b[^)]*\):(?:(?!\nclass ).)*?self\.{name}\s*=(?!=)"
        if self._job.files_matching(self._owner.name.value, subclass):
            raise DeclinedError(f"a subclass assigns `self.{name}` too")

    def _check_position(self) -> None:
        if last_name(self._call) != "open" or "lmdb" in dotted(self._call.func):
            return
        parents = [self._statement.parent(use) for use in self._uses()]
        has_read = any(not isinstance(node, cst.Attribute) or node.attr.value in _MOVES_POSITION for node in parents)
        others = "".join(
            self._statement.code(item) for item in methods(self._owner).values() if item is not self._initializer
        )
        if has_read and ".seek(" not in others:
            raise DeclinedError("later reads go on from where `__init__` stopped, and a new handle would start over")

    def _free_attribute(self, stem: str, suffix: str = "_handle", *, private: bool = True) -> str:
        name = "_" * private + stem
        while name in self._taken or self._job.view.attributes(name) or name in methods(self._owner):
            name += suffix
        self._taken.add(name)
        return name

    def _detached(self, value: cst.BaseExpression, head: str) -> tuple[str, list[str]]:
        """The expression after `head`, for use outside `__init__`, and the lines that store the locals it needs."""
        statement, lines = self._statement, []
        for mention in statement.names.within(value):
            name, variable = mention.node.value, mention.variable
            if variable.scope.node is not self._initializer or name == "self" or name == dotted(self._target):
                continue
            if any(write.role == "import" for write in variable.writes):
                if len(variable.writes) > 1 or value is not self._value:
                    raise DeclinedError(f"`{name}` is imported inside `__init__`")
                self._imports[name] = statement.small_of(variable.writes[0].node)
                continue
            if name not in self._saved:
                if (
                    len(variable.writes) == 1
                    and len(re.findall(rf"self\.{name}\s*=(?!=)", self._code)) == 1
                    and self._is_stored_before(name, value)
                ):
                    self._saved[name] = name
                else:
                    self._saved[name] = self._free_attribute(name.lstrip("_"), "_source")
                    lines.append(f"self.{self._saved[name]} = {name}")
            self._draft.replace(mention.node, f"self.{self._saved[name]}")
        return layout.moved(self._draft.code(value), statement.text, statement.range(value)[0], head), lines

    def _is_stored_before(self, name: str, value: cst.CSTNode) -> bool:
        body = list(self._initializer.body.body)
        pairs = (assignment(only_small(line)) for line in body[: body.index(self._statement.line_of(value))])
        return any(pair and (dotted(pair[0]), dotted(pair[1])) == (f"self.{name}", name) for pair in pairs)

    def _replace_line(self, node: cst.CSTNode, lines: list[str]) -> None:
        indent = self._statement.indent(node)
        start, end = self._statement.rows(node, comments=False)
        self._draft.replace_range(start, end, "".join(f"{indent}{line}\n" for line in lines))


def _is_key(subscript: cst.Subscript) -> bool:
    """`file["name"]` is a live part of an HDF5 file; `[:]`, `[()]` and `[0]` read data."""
    index = subscript.slice[0].slice
    if len(subscript.slice) > 1 or not isinstance(index, cst.Index):
        return False
    return string_value(index.value) is not None or not is_constant(index.value)

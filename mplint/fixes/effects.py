"""What each top-level statement of a script reads, binds and changes when it runs."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable

import libcst as cst

from mplint.fixes.imports import imported_names
from mplint.fixes.nodes import calls_in, dotted, last_name, root_name
from mplint.fixes.scopes import Mention, Scope
from mplint.fixes.statement import Statement

_MUTATORS = re.compile(r"append|extend|insert|add|update|setdefault|pop\w*|remove|discard|clear|sort|reverse|\w*[^_]_")
_OUTPUT = re.compile(r"p?print|debug|info|warn|warning|error|critical|exception|log|write|writelines|save\w*|dump")
_WRITES_FILES = frozenset({"rmtree", "unlink", "system", "mkdir", "to_csv", "input", "FileHandler", "SummaryWriter"})


class Effects:
    """Of one statement. Names are the module's globals."""

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        #: Read as the statement runs, and in the bodies of the functions that it defines.
        self.reads: set[str] = set()
        self.later_reads: set[str] = set()
        #: Bound or modified, likewise.
        self.binds: set[str] = set()
        self.changes: set[str] = set()
        self.later_changes: set[str] = set()
        #: Read other than to be called, so that a function of that name may go anywhere.
        self.passes_on: set[str] = set()
        for mention in statement.names.mentions:
            if mention.variable.is_global or self._falls_back_to_global(mention):
                self._record(mention)

    def _falls_back_to_global(self, mention: Mention) -> bool:
        """In a class body, `size = size` reads the global."""
        return mention.scope.kind == "class" and mention.role == "read"

    def _record(self, mention: Mention) -> None:
        name, is_later = mention.node.value, _is_in_def(mention.scope)
        if mention.reads:
            (self.later_reads if is_later else self.reads).add(name)
            in_lambda = isinstance(mention.scope.node, cst.Lambda)
            if in_lambda or not isinstance(self.statement.parent(mention.node), cst.Call):
                self.passes_on.add(name)
        if mention.writes and not is_later:
            self.binds.add(name)
        if mention.writes or (mention.reads and self._may_modify(mention.node)):
            (self.later_changes if is_later else self.changes).add(name)

    def _may_modify(self, name: cst.Name) -> bool:
        parent, node = self.statement.parent, name
        outer: cst.CSTNode = node
        while isinstance(parent(outer), cst.Attribute | cst.Subscript) or (
            isinstance(parent(outer), cst.Call) and outer is not name
        ):
            outer = parent(outer)
            if isinstance(outer, cst.Call) and _MUTATORS.fullmatch(last_name(outer)):
                return True
        while isinstance(parent(outer), cst.Element | cst.Tuple):
            outer = parent(outer)
        holder = parent(outer)
        if getattr(holder, "target", None) is outer:
            return True
        # A call whose result is dropped is there to change its receiver or its arguments.
        call = parent(holder) if isinstance(holder, cst.Arg) and outer is name else outer
        return isinstance(call, cst.Call) and isinstance(parent(call), cst.Expr) and not is_output(call)

    @functools.cached_property
    def calls(self) -> list[cst.Call]:
        """The calls made as the statement runs."""
        scope_of = self.statement.names.scope_of
        return [call for call in calls_in(self.statement.node) if not _is_in_def(scope_of[call])]

    @functools.cached_property
    def imports(self) -> dict[str, str]:
        statement = self.statement
        writes = (item for item in statement.names.mentions if item.role == "import" and item.variable.is_global)
        smalls = (statement.small_of(write.node) for write in writes)
        return dict(pair for small in smalls if small for pair in imported_names(small))

    @functools.cached_property
    def is_noisy(self) -> bool:
        """Whether running it again in every worker would be seen from outside."""
        return any(is_output(call) or _touches_files(call) for call in self.calls)


def _is_in_def(scope: Scope) -> bool:
    return any(isinstance(outer.node, cst.FunctionDef) for outer in scope.chain())


def is_output(call: cst.Call) -> bool:
    root = root_name(call)
    is_math = root is not None and root.value in ("math", "np", "numpy", "torch") and last_name(call) == "log"
    return bool(_OUTPUT.fullmatch(last_name(call))) and not is_math


def _touches_files(call: cst.Call) -> bool:
    modes = (item.value for item in call.args if isinstance(item.value, cst.SimpleString))
    truncates = any(re.fullmatch(r"""['"][wx][bt+]*['"]""", mode.value) for mode in modes)
    return truncates or last_name(call) in _WRITES_FILES or dotted(call.func) in ("os.remove", "wandb.init")


class Script:
    def __init__(self, statements: Iterable[Statement]) -> None:
        self.steps = [Effects(statement) for statement in statements]
        self.imported = {name for step in self.steps for name in step.imports}
        self._binders: dict[str, list[Effects]] = {}
        for step in self.steps:
            for name in step.binds:
                self._binders.setdefault(name, []).append(step)
        self._changes = {step: step.changes | self._changed_by_calls(step) for step in self.steps}

    def binders(self, name: str) -> list[Effects]:
        return self._binders.get(name, [])

    def reached(self, names: Iterable[str]) -> set[str]:
        """The names, and all that their functions and classes read when they run."""
        found, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += (
                    read for step in self.binders(name) if not step.statement.is_guard for read in step.later_reads
                )
        return found

    def _changed_by_calls(self, step: Effects) -> set[str]:
        called = [root.value for call in step.calls if (root := root_name(call))]
        called += step.reads if step.statement.keyword else ()  # decorators
        return {
            name
            for function in self.reached(called)
            for binder in self.binders(function)
            for name in binder.later_changes
        }

    def changers(self, name: str) -> list[Effects]:
        """The statements that give `name` its value. Calls through a module or class do not count."""
        is_data = name not in self.imported and not all(step.statement.keyword for step in self.binders(name))
        return [
            step
            for step in self.steps
            if name in step.binds or (name in self._changes[step] and (is_data or self._sets(step, name)))
        ]

    def _sets(self, step: Effects, name: str) -> bool:
        """Whether the step assigns to an attribute of the module, class or function, or rebinds it through a call."""
        statement = step.statement
        targets = (
            statement.enclosing(read.node, cst.AssignTarget) for read in statement.names.module.resolve(name).reads
        )
        is_assigned = any(target and dotted(root_name(target.target)) == name for target in targets)
        return is_assigned or not self.binders(name)

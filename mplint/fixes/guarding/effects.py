"""What each top-level statement of a script reads, binds and changes when it runs."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence

import libcst as cst

from mplint.fixes.editing.imports import imported_names
from mplint.fixes.editing.nodes import assignment, calls_in, dotted, is_constant, last_name, only_small, root_name
from mplint.fixes.editing.scopes import Mention, descendants
from mplint.fixes.editing.statement import Statement
from mplint.fixes.guarding.calls import Calls, is_output, is_unrepeatable, writes_files


class Effects:
    """Of one statement. Names are the module's globals."""

    def __init__(self, statement: Statement, script_calls: Calls) -> None:
        self.statement, self._script_calls = statement, script_calls
        #: Read as the statement runs, and in the bodies of the functions that it defines.
        self.reads: set[str] = set()
        self.later_reads: set[str] = set()
        #: Bound or modified, likewise.
        self.binds: set[str] = set()
        self.changes: set[str] = set()
        self.later_changes: set[str] = set()
        #: Modified in place, as the statement runs.
        self.modifies: set[str] = set()
        #: Read other than to be called, so that a function of that name may go anywhere.
        self.passes_on: set[str] = set()
        for mention in statement.names.mentions:
            if mention.variable.is_global or self._falls_back_to_global(mention):
                self._record(mention)

    def _falls_back_to_global(self, mention: Mention) -> bool:
        """In a class body, `size = size` reads the global."""
        return mention.scope.kind == "class" and mention.role == "read"

    def _record(self, mention: Mention) -> None:
        name, is_later = mention.node.value, mention.scope.is_in_function
        if mention.reads:
            (self.later_reads if is_later else self.reads).add(name)
            in_lambda = isinstance(mention.scope.node, cst.Lambda)
            if in_lambda or not isinstance(self.statement.parent(mention.node), cst.Call):
                self.passes_on.add(name)
        if mention.writes and not is_later:
            self.binds.add(name)
        modifies = mention.reads and self._script_calls.may_modify(self.statement, mention.node)
        if modifies and not is_later:
            self.modifies.add(name)
        if mention.writes or modifies:
            (self.later_changes if is_later else self.changes).add(name)

    @functools.cached_property
    def calls(self) -> list[cst.Call]:
        """The calls made as the statement runs."""
        scope_of = self.statement.names.scope_of
        return [call for call in calls_in(self.statement.node) if not scope_of[call].is_in_function]

    @functools.cached_property
    def imports(self) -> dict[str, str]:
        statement = self.statement
        writes = (item for item in statement.names.mentions if item.role == "import" and item.variable.is_global)
        smalls = (statement.small_of(write.node) for write in writes)
        return dict(pair for small in smalls if small for pair in imported_names(small))

    @functools.cached_property
    def _outward_calls(self) -> list[tuple[cst.Call, bool]]:
        reached = self._script_calls.following(self.statement, self.calls)
        return [(call, is_sure) for call, is_sure in reached if is_output(call) or writes_files(call)]

    @property
    def may_vary(self) -> bool:
        """Whether each worker that runs it may get another value."""
        return any(is_unrepeatable(call) for call, _ in self._script_calls.following(self.statement, self.calls))

    @property
    def is_noisy(self) -> bool:
        """Whether running it again in every worker may be seen from outside."""
        return bool(self._outward_calls)

    @property
    def cannot_be_repeated(self) -> bool:
        """Whether it is sure to print, or to replace a file."""
        return any(
            is_sure and (writes_files(call) or last_name(call) == "print") for call, is_sure in self._outward_calls
        )

    def aliases(self) -> Iterator[tuple[str, str]]:
        """Each name that it binds to another name's object or to a part of that, with the other name."""
        names = self.statement.names
        for node in () if self.statement.keyword else descendants(self.statement.node):
            pair = (node.target, node.iter) if isinstance(node, cst.For) else assignment(node)
            is_view = pair and all(
                last_name(call) in ("values", "items", "get", "enumerate") for call in calls_in(pair[1])
            )
            if pair and is_view and isinstance(pair[1], cst.Name | cst.Attribute | cst.Subscript | cst.Call):
                for target in (mention for mention in names.within(pair[0]) if mention.writes):
                    yield from ((target.node.value, source.node.value) for source in names.within(pair[1]))


class Script:
    def __init__(self, statements: Sequence[Statement]) -> None:
        calls = Calls(statements)
        self.steps = [Effects(statement, calls) for statement in statements]
        self.imported = {name for step in self.steps for name in step.imports}
        self._binders: dict[str, list[Effects]] = {}
        for step in self.steps:
            for name in step.binds:
                self._binders.setdefault(name, []).append(step)
        self._changes = {step: step.changes | self._changed_by_calls(step) for step in self.steps}
        for alias, source in (pair for step in self.steps for pair in step.aliases()):
            for step in self.steps:
                if alias in step.modifies and self.binders(source):
                    self._changes[step].add(source)
        self._changers: dict[str, list[Effects]] = {}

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
        if name not in self._changers:
            is_data = name not in self.imported and not all(step.statement.keyword for step in self.binders(name))
            self._changers[name] = [
                step
                for step in self.steps
                if name in step.binds
                or (
                    name in self._changes[step] and not self._is_immutable(name) and (is_data or self._sets(step, name))
                )
            ]
        return self._changers[name]

    def _is_immutable(self, name: str) -> bool:
        pairs = [assignment(only_small(step.statement.node)) for step in self.binders(name)]
        is_rebound = any(
            step.statement.names.module.resolve(name).writes for step in self.steps if name in step.later_changes
        )
        return bool(pairs) and all(pair and is_constant(pair[1]) for pair in pairs) and not is_rebound

    def _sets(self, step: Effects, name: str) -> bool:
        """Whether the step assigns to an attribute of the module, class or function, or rebinds it through a call."""
        statement = step.statement
        targets = (
            statement.enclosing(read.node, cst.AssignTarget) for read in statement.names.module.resolve(name).reads
        )
        is_assigned = any(target and dotted(root_name(target.target)) == name for target in targets)
        return is_assigned or not self.binders(name)

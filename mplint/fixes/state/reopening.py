"""MP104 and MP503: a handle that is opened on first use, and that the parent has used already."""

from __future__ import annotations

import ast

import libcst as cst

from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import assignment, calls_in, dotted, last_name, methods, only_small, string_value
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.editing.scopes import descendants
from mplint.fixes.evidence.files import dotted as dotted_syntax
from mplint.fixes.evidence.files import file_of, place
from mplint.fixes.state.pickled_state import edit_state


def _tested_attribute(test: cst.BaseExpression) -> str:
    """`name` for `self.name is None`, `not self.name` and `not hasattr(self, "name")`."""
    match test:
        case cst.Comparison(left=left, comparisons=[cst.ComparisonTarget(comparator=cst.Name(value="None")) as target]):
            subject = left if isinstance(target.operator, cst.Is | cst.Equal) else None
        case cst.UnaryOperation(operator=cst.Not(), expression=cst.Call(args=[this, name]) as call):
            is_own = (dotted(call.func), dotted(this.value)) == ("hasattr", "self")
            return (is_own and string_value(name.value)) or ""
        case cst.UnaryOperation(operator=cst.Not(), expression=subject):
            pass
        case _:
            return ""
    return last_name(subject) if dotted(subject) == f"self.{last_name(subject)}" else ""


def lazy_tests(draft: Draft, call: cst.Call) -> list[cst.If]:
    """Each `if` that opens the handle when it is missing, itself or through a method."""
    statement = draft.statement
    owner, method = statement.enclosing(call, cst.ClassDef), statement.enclosing(call, cst.FunctionDef)
    if owner is None or method is None or method.name.value == "__init__":
        return []
    tests = [node for node in descendants(owner) if isinstance(node, cst.If) and _tested_attribute(node.test)]
    opener = f"self.{method.name.value}"
    if direct := [test for test in tests if statement.contains(test.body, call)]:
        return direct[-1:]
    return [test for test in tests if any(dotted(inner.func) == opener for inner in calls_in(test.body))]


class Reopening:
    def __init__(self, job: Job, draft: Draft, call: cst.Call, tests: list[cst.If]) -> None:
        self._job, self._draft, self._statement, self._tests = job, draft, draft.statement, tests
        owner, method = (self._statement.enclosing(call, kind) for kind in (cst.ClassDef, cst.FunctionDef))
        assert isinstance(owner, cst.ClassDef) and isinstance(method, cst.FunctionDef)
        self._owner, self._call = owner, call
        self._is_direct = self._statement.contains(tests[0], call)
        self._block = tests[0].body if self._is_direct else method.body
        self._opener = method
        pairs = (assignment(only_small(node)) for node in descendants(self._block))
        #: All that is set along with the handle is set again with it.
        self._fields = list(
            dict.fromkeys(last_name(pair[0]) for pair in pairs if pair and dotted(pair[0]).startswith("self."))
        )

    def rewrite(self, *, keeps_position: bool) -> Rewrite:
        draft, quoted = self._draft, self._draft.document.quoted
        if not self._fields or any(name.startswith("__") for name in self._fields):
            raise DeclinedError("the handle is not stored directly on `self`")
        if any(_tested_attribute(test.test) not in self._fields for test in self._tests):
            raise DeclinedError("the test that opens the handle is in a form that the fix does not know")
        if keeps_position:
            draft.risk("a worker's handle starts over, and does not go on from where the parent stopped")
        self._check_uses()
        for call in self._job.view.attributes("chdir"):
            draft.risk(f"a relative path means another file after {place(call)}")
        if self._job.finding.code == "MP503":
            self._test_process()
            draft.risk("each worker opens the file again, so it must still be there")
            return draft.finish(f"Open `{self._fields[0]}` again in each forked process")
        by_absence = any(calls_in(test.test) for test in self._tests)
        edit_state(
            self._job,
            draft,
            self._owner,
            lambda state: [
                f"{state}.pop({quoted(name)}, None)" if by_absence else f"{state}[{quoted(name)}] = None"
                for name in self._fields
            ],
        )
        return draft.finish(f"Open `{self._fields[0]}` again after it is pickled")

    def _test_process(self) -> None:
        draft, statement = self._draft, self._statement
        marker, pid = f"self._{self._fields[0].lstrip('_')}_pid", f"{draft.spell('os')}.getpid()"
        if marker in statement.code(self._owner) or not isinstance(self._block, cst.IndentedBlock):
            raise DeclinedError("the code that opens the handle is in a form that the fix does not know")
        for test in self._tests:
            draft.insert(statement.range(test.test)[1], f" or {marker} != {pid}")
        # In front, so that a `return` in the block cannot skip it.
        line = next(line for line in self._block.body if statement.contains(line, self._call))
        draft.insert_after(line, f"{statement.indent(line)}{marker} = {pid}\n")
        stores = (assignment(only_small(node)) for node in descendants(self._owner))
        for target, value in filter(None, stores):
            is_tested = any(dotted(target) == f"self.{_tested_attribute(test.test)}" for test in self._tests)
            if is_tested and dotted(value) != "None" and not statement.contains(self._block, target):
                raise DeclinedError(f"`{dotted(target)}` is assigned in more than one place")

    def _check_uses(self) -> None:
        """A worker that reads one of the attributes before the test would find nothing there."""
        statement = self._statement
        openers = {statement.enclosing(test, cst.FunctionDef) for test in self._tests}
        names = {f"self.{opener.name.value}" for opener in openers if opener}
        for method in methods(self._owner).values():
            opened = [test for test in self._tests if test in method.body.body]
            opened += [line for line in method.body.body if _only_refers_to(line, names)]  # type: ignore[misc]
            start = min((statement.range(node)[0] for node in opened), default=statement.end)
            for node in descendants(method):
                is_use = (
                    isinstance(node, cst.Attribute) and dotted(node.value) == "self" and node.attr.value in self._fields
                )
                is_early = is_use and statement.range(node)[0] < start and not statement.contains(self._block, node)
                if is_early and not self._is_harmless(node):
                    self._draft.risk(f"`{method.name.value}` uses `{dotted(node)}` without opening it first")
        for read in (read for name in self._fields for read in self._job.view.attributes(name)):
            is_inside = (
                file_of(read).path == self._draft.document.path
                and statement.start <= file_of(read).offset(read) < statement.end
            )
            if not is_inside and isinstance(read.ctx, ast.Load) and dotted_syntax(read.value) != "self":
                self._draft.risk(f"{place(read)} uses `{read.attr}` without opening it first")

    def _is_harmless(self, node: cst.CSTNode) -> bool:
        """Whether it is a store, a test, or stands under a test of it."""
        statement = self._statement
        tests = (outer.test for outer in statement.ancestors(node) if isinstance(outer, cst.If))
        is_tested = any(last_name(node) in statement.code(test) for test in tests)
        user = statement.parent(node)
        while isinstance(user, cst.Element | cst.Tuple):
            user = statement.parent(user)
        return is_tested or isinstance(user, cst.AssignTarget | cst.AnnAssign)


def _only_refers_to(line: cst.CSTNode, names: set[str]) -> bool:
    return isinstance(line, cst.SimpleStatementLine) and any(dotted(node) in names for node in descendants(line))

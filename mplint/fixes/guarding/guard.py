"""MP201: puts a script's work under `if __name__ == "__main__":`."""

from __future__ import annotations

import itertools

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.guarding.entry_points import why_imported
from mplint.fixes.guarding.guard_plan import GuardPlan
from mplint.fixes.guarding.ordering import in_order
from mplint.fixes.guarding.script import Script, Step

#: More would keep the behaviour, but nobody would want to read them.
_MAX_GUARDS = 2


def fix(job: Job) -> Rewrite:
    document, used = job.document, job.hint("imported_names", [])
    if document.is_notebook or document.path.name == "__init__.py":
        raise DeclinedError("this file never runs as a script, so the work has to move into a function")
    if job.hint("imported") and not used and not document.is_script:
        raise DeclinedError("another module imports this one just to run it, so the work has to move into a function")
    script = Script(job.code, document)
    rows = {job.finding.span.start.row, *job.hint("starts", ())}
    holders = {document.statement_at(document.offset(row)) for row in rows}
    starts = [step for step in script.steps if step.statement in holders]
    plan = GuardPlan(script, starts, job.hint("child_functions", ()), used)
    draft = Draft(document, starts[0].statement)
    if reason := why_imported(job.code, script.file) or plan.importers_need:
        draft.risk(f"{reason}, and an import no longer runs the guarded code")
    if job.hint("imported") or used:
        draft.risk("modules that import this one no longer run the guarded code")
    draft.risk(plan.risk)
    _Writer(draft, script, plan.outside).write()
    draft.claim(0, len(document.text))
    return draft.finish('Put the work under `if __name__ == "__main__":`')


class _Writer:
    def __init__(self, draft: Draft, script: Script, outside: set[Step]) -> None:
        self._draft, self._script, self._text = draft, script, draft.document.text
        self._before = dict(zip(script.steps[1:], script.steps, strict=False))
        # A guard with an `else`, or all on one line, is left as it is.
        self._outside = outside | {
            step for step in script.steps if step.statement.is_guard and not _is_plain_guard(step)
        }

    def write(self) -> None:
        steps = self._script.steps
        guarded = [step for step in steps if step not in self._outside]
        region = steps[steps.index(guarded[0]) : steps.index(guarded[-1]) + 1]
        start, parts = self._comments_start(region[0]), []
        previous = self._before.get(region[0])
        ordered = in_order(self._script, region, self._outside)
        runs = [(is_outside, list(run)) for is_outside, run in itertools.groupby(ordered, self._outside.__contains__)]
        if sum(not is_outside for is_outside, _ in runs) > _MAX_GUARDS:
            raise DeclinedError("the work is spread among imports and definitions, so it has to move into a function")
        for is_outside, run in runs:
            if is_outside:
                for step in run:
                    parts += [self._gap(previous, step), self._own_text(step)]
                    previous = step
            else:
                is_wide = (previous and previous.statement.keyword) or self._blanks(run[0]) > 1
                parts += ["\n\n" if is_wide else "\n", self._guarded(run)]
                previous = run[-1]
        if region[0] in self._before:
            start = self._before[region[0]].statement.end
        else:
            parts[0] = ""
        end = region[-1].statement.end
        is_touching = region[-1] is not steps[-1] and self._text[end : layout.row_end(self._text, end)].strip()
        self._draft.replace_range(start, end, "".join(parts) + ("\n" if is_touching else ""))

    def _comments_start(self, step: Step) -> int:
        """Comments that stand apart go with the statement after them, except at the top of the file."""
        before = self._before.get(step)
        return layout.after_blank_rows(self._text, before.statement.end) if before else step.statement.lead

    def _own_text(self, step: Step) -> str:
        return self._text[self._comments_start(step) : step.statement.end]

    def _blanks(self, step: Step) -> int:
        return layout.blank_rows_before(self._text, self._comments_start(step))

    def _gap(self, previous: Step | None, step: Step) -> str:
        if previous is self._before.get(step) and previous in self._outside:
            return "\n" * self._blanks(step)
        return "\n\n" if step.statement.keyword or (previous and previous.statement.keyword) else "\n"

    def _guarded(self, run: list[Step]) -> str:
        document = self._draft.document
        existing = [step.statement for step in run if step.statement.is_guard]
        indent = existing[0].lines[1].indent if existing else document.indent_unit
        header = self._text[existing[0].start : existing[0].lines[0].end] if existing else document.guard_line
        parts = [header]
        for step in run:
            statement = step.statement
            if step is not run[0]:
                parts.append("\n" * min(self._blanks(step), 1))
            comments = self._text[self._comments_start(step) : statement.start]
            parts.append(layout.reindent(comments, "", indent))
            if statement.is_guard:
                body = self._text[layout.after_blank_rows(self._text, statement.lines[0].end) : statement.end]
                parts.append(
                    body
                    if statement.lines[1].indent == indent
                    else layout.reindent(body, statement.lines[1].indent, indent)
                )
            else:
                parts.append(layout.reindent(self._text[statement.start : statement.end], "", indent))
        return "".join(parts)


def _is_plain_guard(step: Step) -> bool:
    node = step.statement.node
    return isinstance(node, cst.If) and node.orelse is None and isinstance(node.body, cst.IndentedBlock)

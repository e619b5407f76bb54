"""MP502: turns the tokenizers library's own threads off."""

from __future__ import annotations

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.imports import leading_imports
from mplint.fixes.editing.nodes import string_value
from mplint.fixes.editing.rewrite import DeclinedError, Order, Rewrite
from mplint.fixes.editing.scopes import descendants

_VARIABLE = "TOKENIZERS_PARALLELISM"


def fix(job: Job) -> Rewrite:
    if setting := job.hint("setting"):
        return _override(job, *setting)
    document = job.document
    _, first = leading_imports(document)
    assert first  # the finding is in it, or after it
    draft = Draft(document, first)
    line = f"{draft.spell('os')}.environ[{document.quoted(_VARIABLE)}] = {document.quoted('false')}\n"
    # A blank row above, and as many below as the next statement had.
    blanks = layout.blank_rows_before(document.text, first.lead)
    if blanks > 1:
        draft.insert(layout.row_start(document.text, first.lead - 1), line + "\n", Order.SETTING)
    else:
        draft.insert(first.lead, line + ("\n\n" if first.keyword else "\n"), Order.SETTING)
    if not document.is_script and not document.is_notebook:
        draft.risk("it applies to every program that imports this module")
    return draft.finish(f"Set `{_VARIABLE}` to `false`")


def _override(job: Job, path: str, row: int) -> Rewrite:
    document = job.open(job.project.root / path)
    offset = document.text.find(_VARIABLE) if document.is_notebook else document.offset(row)
    statement = document.statement_at(offset).narrowed_to(offset)
    for node in descendants(statement.node):
        if isinstance(node, cst.SimpleString) and (string_value(node) or "").lower() in ("true", "1", "yes", "on"):
            start, end = statement.rows(node, comments=False)
            if start <= offset < end:
                draft = Draft(document, statement)
                draft.replace(node, f"{node.quote}false{node.quote}")
                draft.risk("the parent's tokenizer loses the threads that the program asked for")
                return draft.finish(f"Set `{_VARIABLE}` to `false`")
    raise DeclinedError(f"the value of `{_VARIABLE}` is not written in the statement that sets it")

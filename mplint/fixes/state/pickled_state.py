"""Adds to a class's `__getstate__`, or writes one."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import assignment, dotted, methods, only_small
from mplint.fixes.editing.rewrite import DeclinedError
from mplint.fixes.state.inheritance import ancestors

_PLAIN_BASES = frozenset({"Dataset", "IterableDataset", "Module", "object", "ABC", "ABCMeta", "Generic"})
_HOOKS = ("__reduce__", "__reduce_ex__", "__slots__")


def add_methods(draft: Draft, node: cst.ClassDef, definitions: Sequence[Sequence[str]]) -> None:
    """Put methods, given as lines, after `__init__`, else at the end of the class."""
    statement = draft.statement
    if not isinstance(node.body, cst.IndentedBlock):
        raise DeclinedError(f"`{node.name.value}` is written on one line")
    anchor = methods(node).get("__init__") or node.body.body[-1]
    code = "".join("\n" + "\n".join(lines) + "\n" for lines in definitions)
    draft.insert_after(anchor, layout.reindent(code, "", statement.indent(anchor)))
    draft.claim(*statement.rows(node))


def edit_state(job: Job, draft: Draft, node: cst.ClassDef, edit: Callable[[str], Sequence[str]]) -> None:
    """`edit` gives the lines that change the state, for the name of its dict."""
    statement, unit = draft.statement, draft.document.indent_unit
    members = {mention.node.value for mention in statement.names.within(node) if mention.scope.node is node}
    if hooks := [hook for hook in _HOOKS if hook in members]:
        raise DeclinedError(f"`{node.name.value}` has `{hooks[0]}`, so its pickled state is not a plain dict")
    if existing := methods(node).get("__getstate__"):
        last = existing.body.body[-1]
        returned = only_small(last)
        name = dotted(returned.value) if isinstance(returned, cst.Return) else ""
        if not name.isidentifier() or not _is_copy_of_dict(draft, existing, name):
            raise DeclinedError(f"`{node.name.value}` has a `__getstate__` in a form that the fix does not know")
        draft.insert_lines_before(last, edit(name))
        draft.claim(*statement.rows(node))
        return
    for base, text in ancestors(job, node).items():
        if base in _PLAIN_BASES:
            continue
        if "def __getstate__" in text:
            raise DeclinedError(f"a `__getstate__` here would override that of `{base}`")
        if not text and not base.endswith(("Dataset", "Folder")):
            draft.risk(f"it overrides any `__getstate__` that `{base}` has")
    body = ["state = self.__dict__.copy()", *edit("state"), "return state"]
    add_methods(draft, node, [["def __getstate__(self):", *(unit + line for line in body)]])


def _is_copy_of_dict(draft: Draft, method: cst.FunctionDef, name: str) -> bool:
    pairs = (assignment(only_small(line)) for line in method.body.body)
    values = [draft.statement.code(pair[1]) for pair in pairs if pair and dotted(pair[0]) == name]
    return len(values) == 1 and values[0].startswith(("dict(", "{", "copy", "self.__dict__.copy(", "vars(self).copy("))

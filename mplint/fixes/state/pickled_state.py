"""Adds to a class's `__getstate__`, or writes one."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import assignment, dotted, methods, only_small, receiver
from mplint.fixes.editing.rewrite import DeclinedError
from mplint.fixes.editing.scopes import descendants
from mplint.fixes.evidence.files import NotShownError, place
from mplint.fixes.evidence.library import matches
from mplint.fixes.evidence.uses import follow, instances

#: Library classes that leave pickling to `object`, or only restore the dict.
_PLAIN_BASES = "object abc.* typing.* torch.utils.data.* torch.nn.Module torchvision.datasets.* *multiprocess*.Process"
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
    _check_copies(job, draft, node)
    if existing := methods(node).get("__getstate__"):
        last = existing.body.body[-1]
        returned = only_small(last)
        name = dotted(returned.value) if isinstance(returned, cst.Return) else ""
        if not name.isidentifier() or not _is_copy_of_dict(draft, existing, name):
            raise DeclinedError(f"`{node.name.value}` has a `__getstate__` in a form that the fix does not know")
        draft.insert_lines_before(last, edit(name))
        draft.claim(*statement.rows(node))
        return
    _check_inherited(job, draft, node, "__getstate__")
    body = ["state = self.__dict__.copy()", *edit("state"), "return state"]
    add_methods(draft, node, [["def __getstate__(self):", *(unit + line for line in body)]])


def restore_state(job: Job, draft: Draft, node: cst.ClassDef, restore: Callable[[str], Sequence[str]]) -> None:
    """`restore` gives the lines that end `__setstate__`, for the name of `self`."""
    if existing := methods(node).get("__setstate__"):
        last = existing.body.body[-1]
        if not isinstance(existing.body, cst.IndentedBlock) or any(
            isinstance(n, cst.Return) for n in descendants(existing)
        ):
            raise DeclinedError(f"`{node.name.value}` has a `__setstate__` in a form that the fix does not know")
        indent = draft.statement.indent(last)
        draft.insert_after(last, "".join(f"{indent}{line}\n" for line in restore(dotted(receiver(existing)))))
        return
    is_module = "torch.nn.Module" in job.lineage(draft, node)[1]
    if not is_module:
        _check_inherited(job, draft, node, "__setstate__")
    body = ["super().__setstate__(state)" if is_module else "self.__dict__.update(state)", *restore("self")]
    add_methods(
        draft, node, [["def __setstate__(self, state):", *(draft.document.indent_unit + line for line in body)]]
    )


def _check_copies(job: Job, draft: Draft, node: cst.ClassDef) -> None:
    """`copy` goes through `__getstate__` too."""
    try:
        view, cls = job.view, job.lineage(draft, node)[0][0]
        view.paths[draft.document.path] = None
        if any(view.code.index.mentions(path, "copy") for path in view.paths):
            for use in follow(view, instances(view, cls), holders=True):
                name = view.code.library_name(call.func) if (call := use.library_call) else ""
                if name == "copy.deepcopy" or (name == "copy.copy" and not use.depth):
                    draft.risk(f"the copy at {place(use.node)} gets the changed state too")
    except NotShownError as error:
        draft.risk(f"it may be copied, and a copy gets the changed state too: {error}")


def _check_inherited(job: Job, draft: Draft, node: cst.ClassDef, method: str) -> None:
    classes, foreign = job.lineage(draft, node)
    for base in classes[1:]:
        if {getattr(member, "name", "") for member in base.body} & {method, *_HOOKS}:
            raise DeclinedError(f"a `{method}` here would override that of `{base.name}`")
    for name in (name for name in foreign if not matches(name, _PLAIN_BASES)):
        draft.risk(f"it overrides any `{method}` that `{name.rpartition('.')[2]}` has")


def _is_copy_of_dict(draft: Draft, method: cst.FunctionDef, name: str) -> bool:
    pairs = (assignment(only_small(line)) for line in method.body.body)
    values = [draft.statement.code(pair[1]) for pair in pairs if pair and dotted(pair[0]) == name]
    return len(values) == 1 and values[0].startswith(("dict(", "{", "copy", "self.__dict__.copy(", "vars(self).copy("))

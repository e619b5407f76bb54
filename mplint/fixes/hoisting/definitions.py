"""MP101, MP105 and MP106: make a `def` or `class` findable under its own name."""

from __future__ import annotations

import libcst as cst

from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import last_name
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.editing.scopes import descendants
from mplint.fixes.hoisting import naming
from mplint.fixes.hoisting.hazards import check_notebook
from mplint.fixes.hoisting.hoist import hoist
from mplint.fixes.hoisting.local_classes import move_class
from mplint.fixes.hoisting.observers import FunctionUses
from mplint.fixes.hoisting.relocate import Relocation
from mplint.fixes.options.start_methods import use_context

_COPIED_BY_WRAPS = ("__name__", "__qualname__", "__doc__", "__module__", "__annotations__", "__wrapped__", "__dict__")


def fix_nested_function(job: Job) -> Rewrite:
    check_notebook(job)
    draft, name = job.locate(cst.Name)
    function = draft.statement.parent(name)
    if not isinstance(function, cst.FunctionDef) or draft.statement.names.scope_of[function].kind == "class":
        raise DeclinedError("it is a method of a local class, which has to move as a whole")
    return hoist(job, draft, function)


def fix_not_importable(job: Job) -> Rewrite:
    if job.document.is_notebook:
        if (
            "windows" in job.project.targets.platforms
            or job.project.targets.notebook_platform(job.document.path) == "windows"
        ):
            raise DeclinedError("the definition has to move from the notebook to a module of its own")
        return use_context(job, "fork", "forking a process that has threads can deadlock, above all on macOS")
    draft, name = job.locate(cst.Name)
    statement = draft.statement
    if not statement.is_guard or job.document.path.name == "__main__.py":
        raise DeclinedError("the definition has to move to a module that workers can import")
    node = statement.line_of(name)
    if not isinstance(node, cst.FunctionDef):
        return move_class(job, draft, node)
    variable = statement.names.variable(name)
    relocation = Relocation(job, draft, node, moves_constants=True)
    if relocation.stuck or relocation.risk or len(variable.writes) > 1:
        return hoist(job, draft, node)
    relocation.apply()
    return draft.finish(f"Move `{name.value}` above the `__main__` guard")


def fix_name_mismatch(job: Job) -> Rewrite:
    draft, name = job.locate(cst.Name, whole=job.hint("kind") != "wraps")
    function = draft.statement.parent(name)
    if isinstance(function, cst.FunctionDef) and job.hint("kind") == "wraps":
        return _add_wraps(job, draft, function, job.hint("wrapped"))
    if isinstance(function, cst.FunctionDef) and draft.statement.names.scope_of[function].kind == "function":
        return fix_nested_function(job)
    owner = draft.statement.enclosing(name, cst.ClassDef)
    if isinstance(function, cst.FunctionDef) and owner and naming.is_mangled(name.value):
        return _drop_an_underscore(job, draft, owner, name.value)
    raise DeclinedError("only the author knows which of its names to keep")


def _add_wraps(job: Job, draft: Draft, function: cst.FunctionDef, wrapped: str) -> Rewrite:
    statement = draft.statement
    if any(last_name(item.decorator) == "wraps" for item in function.decorators):
        raise DeclinedError("it has `functools.wraps` already")
    if statement.names.scope_of[function].resolve(wrapped).is_global:
        raise DeclinedError(f"`{wrapped}` is not in reach of the wrapper")
    if where := FunctionUses(job, draft, function).reading(*_COPIED_BY_WRAPS):
        draft.risk(f"the decorated function's name and signature change, and {where} inspects it")
    start = statement.rows(function, comments=False)[0]
    draft.insert(start, f"{statement.indent(function)}@{draft.spell('functools', 'wraps')}({wrapped})\n")
    return draft.finish(f"Add `@functools.wraps({wrapped})`")


def _drop_an_underscore(job: Job, draft: Draft, owner: cst.ClassDef, name: str) -> Rewrite:
    new_name, mangled = "_" + name.lstrip("_"), f"_{owner.name.value.lstrip('_')}{name}"
    if job.files_matching(new_name, rf"\b(?:{new_name}|{mangled})\b"):
        raise DeclinedError(f"`{new_name}` or `{mangled}` is in use in the project")
    for node in descendants(owner):
        if isinstance(node, cst.Name) and node.value == name and draft.statement.enclosing(node, cst.ClassDef) is owner:
            draft.replace(node, new_name)
    draft.risk("a subclass elsewhere may have an attribute of that name")
    return draft.finish(f"Rename `{name}` to `{new_name}`")

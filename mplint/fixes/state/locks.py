"""MP104: a thread lock or a pool is of use only in its own process, so it stays out of the pickled state."""

from __future__ import annotations

import ast

import libcst as cst

from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import assignment, dotted, last_name, methods, only_small, receiver
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.evidence.files import parent, place
from mplint.fixes.evidence.library import matches
from mplint.fixes.state.pickled_state import edit_state, restore_state

_LOCKS = ("threading.Lock", "threading.RLock")
_POOLS = "*multiprocess*.Pool *multiprocess*.ThreadPool concurrent.futures.*Executor"


def fix(job: Job) -> Rewrite:
    span = job.finding.span
    nodes = job.code.file(span.path).nodes_at(job.document.places.offset(span.start, span.cell))
    names = [job.code.library_name(node.func) for node in nodes if isinstance(node, ast.Call)]
    if any(name in _LOCKS for name in names):
        return _renew_lock(job)
    if any(matches(name, _POOLS) for name in names):
        return _drop_pool(job)
    raise DeclinedError("only the author knows whether the resource is shared or belongs to each worker")


def _drop_pool(job: Job) -> Rewrite:
    draft, call = job.locate(cst.Call, whole=True)
    owner, pair = draft.statement.enclosing(call, cst.ClassDef), assignment(draft.statement.parent(call))
    name = last_name(pair[0]) if pair else ""
    if not owner or not pair or dotted(pair[0]) != f"self.{name}" or name.startswith("__"):
        raise DeclinedError("the pool is not stored directly on `self`")
    edit_state(job, draft, owner, lambda state: [f"{state}[{draft.document.quoted(name)}] = None"])
    draft.risk(f"a worker that uses `{name}` finds None")
    return draft.finish(f"Leave `{name}` out of the pickled state")


def _renew_lock(job: Job) -> Rewrite:
    draft, call = job.locate(cst.Call, whole=True)
    statement = draft.statement
    owner, method = statement.enclosing(call, cst.ClassDef), statement.enclosing(call, cst.FunctionDef)
    self_name = dotted(receiver(method)) if owner and method and method in methods(owner).values() else ""
    pair = assignment(only_small(statement.line_of(call)))
    if not owner or not pair or pair[1] is not call or dotted(pair[0]) != f"{self_name}.{last_name(pair[0])}":
        return _share(job, draft, call)
    name = last_name(pair[0])
    if name.startswith("__") or not statement.names.within(call)[0].variable.is_global:
        raise DeclinedError(f"`{name}` is private to its class, or its module is imported inside a function")
    stores = [node for node in job.view.attributes(name) if not isinstance(node.ctx, ast.Load)]
    own = [node for node in stores if statement.start <= vars(node)["file"].offset(node) < statement.end]
    if (
        len(own) > 1
        or not method
        or method is not methods(owner).get("__init__")
        or statement.line_of(call) not in method.body.body
    ):
        draft.risk(f"each copy gets a new lock as `{name}`, whatever that held")
    for read in (node for node in job.view.attributes(name) if isinstance(node.ctx, ast.Load)):
        if not isinstance(parent(read), ast.withitem | ast.Attribute):
            draft.risk(f"whatever {place(read)} gives `{name}` to will not have the new one")
    if "every platform" in job.finding.fails:
        draft.risk("each task gets its own copy of the object, so the lock guards nothing between them")
    # The methods go in one after the other, so this one has to be written first.
    edit_state(job, draft, owner, lambda state: [f"del {state}[{draft.document.quoted(name)}]"])
    restore_state(job, draft, owner, lambda this: [f"{this}.{name} = {statement.code(call)}"])
    return draft.finish(f"Make a new `{name}` in each process")


def _share(job: Job, draft: Draft, call: cst.Call) -> Rewrite:
    """A `Process` and a pool's initializer can be given a lock that works between processes."""
    boundary = job.finding.boundary
    if boundary is None or last_name(job.locate_expression(boundary)[1]) not in ("Process", "Pool"):
        raise DeclinedError("only the author knows whether the lock is shared or belongs to each worker")
    if "get_context" in job.open(boundary.path).code:
        raise DeclinedError("the lock would have to come from the context that starts the workers")
    draft.replace(call.func, f"{draft.spell('multiprocessing')}.{last_name(call)}")
    draft.risk("the lock now holds across processes, so they may wait for each other")
    return draft.finish("Use a lock of `multiprocessing`")

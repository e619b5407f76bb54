"""What MP202's fix hands to the workers: a global that only the parent sets, and how a worker takes it over."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from mplint.base.finding import Finding, Span
from mplint.fixes.editing.draft import Job
from mplint.fixes.editing.rewrite import DeclinedError
from mplint.fixes.evidence.changes import changes
from mplint.fixes.evidence.code import View
from mplint.fixes.evidence.effects import Reach
from mplint.fixes.evidence.files import (
    Function,
    Variable,
    ancestors,
    assigned_value,
    bindings,
    file_of,
    function_of,
    is_main_guard,
    last_name,
    parent,
    place,
    variable_of,
)
from mplint.fixes.evidence.library import Kind
from mplint.fixes.evidence.origins import calls_of

_MAX_CALLERS = 4
_LOG_METHODS = ("debug", "info", "warning", "error", "exception", "critical")
_FILLS = {"dict": "{}.update({})", "set": "{}.update({})", "list": "{}[:] = {}"}
_CONTAINERS = {ast.Dict: "dict", ast.List: "list", ast.Set: "set"}
_DICTS = ("defaultdict", "OrderedDict")


@dataclass(frozen=True)
class Handover:
    variable: Variable
    #: The attribute of it that the parent sets, if that is all it does.
    field: str
    #: The statement that takes the value over, given the place and the value.
    template: str
    #: Where the parent sets it.
    writes: tuple[ast.AST, ...]


def nodes_at(job: Job, span: Span) -> list[ast.AST]:
    return job.code.file(span.path).nodes_at(job.open(span.path).places.offset(span.start, span.cell))


def handover_for(job: Job, finding: Finding) -> Handover | None:
    """None if the finding is not about a global."""
    view, read = job.view, finding.trace[-1].span
    view.paths |= dict.fromkeys([finding.span.path, read.path])
    meanings = ((node, job.code.meaning(node)) for node in nodes_at(job, read))
    node, variable = next(((n, m) for n, m in meanings if isinstance(m, Variable) and m.is_global), (None, None))
    is_log_call = any(isinstance(each, ast.Call) and last_name(each) in _LOG_METHODS for each in nodes_at(job, read))
    if node is None or variable is None or (is_log_call and "logging" in finding.message):
        return None
    stores = [each for each in view.attributes(variable.name) if not isinstance(each.ctx, ast.Load)]
    rebinds = [*filter(_is_late, bindings(variable)), *(each for each in stores if job.code.meaning(each) == variable)]
    if rebinds:
        return Handover(variable, "", "{} = {}", tuple(rebinds))
    found = [change for change in changes(view, view.mentions(variable)) if _is_late(change.node)]
    field = getattr(parent(node), "attr", "")
    if own := [change.node for change in found if field and change.field == field]:
        return Handover(variable, field, "{} = {}", tuple(own))
    # Other names may stand for the same object, so it is filled and not replaced.
    initial = [assigned_value(binder) for binder in bindings(variable)]
    kind = _container_kind(initial[0]) if len(initial) == 1 else ""
    if not found or not kind:
        raise DeclinedError(f"the fix does not know how to hand `{variable.name}` over")
    return Handover(variable, "", _FILLS[kind], tuple(change.node for change in found))


def _is_late(node: ast.AST) -> bool:
    return isinstance(function_of(node), Function) or any(map(is_main_guard, ancestors(node)))


def _container_kind(value: ast.AST | None) -> str:
    name = last_name(value) if isinstance(value, ast.Call) else _CONTAINERS.get(type(value), "")
    return "dict" if name in _DICTS else name if name in _FILLS else ""


def risks(job: Job, handover: Handover, creation: ast.Call) -> Iterator[str]:
    """How workers that get the value when `creation` runs may see another than forked ones did."""
    view, name = job.view, handover.variable.name
    writes = [write for write in handover.writes if not _is_in_initializer(view, write)]
    orders = [(write, _order(view, write, creation)) for write in writes]
    for write in (write for write, is_before in orders if not is_before):
        yield f"{place(write)} may set `{name}` after the workers were given its value"
    if not _starts_in_the_same_round(creation):
        for write in (write for write in writes if _may_run_again(view, write)):
            yield f"{place(write)} may set `{name}` again before the workers start"
    has_default = not all(map(_is_late, bindings(handover.variable))) and not handover.field
    if not has_default and not any(_is_unconditional(write, creation) for write, is_before in orders if is_before):
        yield f"`{name}` may have no value yet when it is handed over"
    for write in writes:
        if handover.template.startswith("{}.update") and _removes(write):
            yield f"workers keep what {place(write)} removes from `{name}`"
        for value in _values_behind(next(outer for outer in ancestors(write) if isinstance(outer, ast.stmt))):
            effects = Reach(view).of([value])
            made = list(effects.of_kind(Kind.UNKNOWN, Kind.SHARES, Kind.WRITES_FILES))
            made += [value] if last_name(value) == "open" or isinstance(value, ast.Lambda | ast.GeneratorExp) else []
            for call in made:
                yield f"`{name}` is pickled for each worker, and what {place(call)} makes may not allow that"


def _may_run_again(view: View, write: ast.AST) -> bool:
    ways = _ways_to(view, write).values()
    around = (outer for nodes in ways for node in nodes for outer in ancestors(node))
    return any(len(nodes) > 1 for nodes in ways) or any(isinstance(outer, ast.For | ast.While) for outer in around)


def _starts_in_the_same_round(creation: ast.Call) -> bool:
    """A `Pool` starts as it is made. Any other must not outlast the block that makes it, or is started there."""
    holder = parent(creation)
    if last_name(creation) == "Pool" or isinstance(holder, ast.withitem | ast.For | ast.comprehension | ast.Attribute):
        return True
    if not isinstance(holder, ast.Assign) or not isinstance(target := holder.targets[0], ast.Name):
        return False
    reads = [node for node in file_of(target).names[target.id] if function_of(node) is function_of(target)]
    if not all(parent(holder) in ancestors(node) for node in reads):
        return False
    is_kept = (
        isinstance(user, ast.Return | ast.Yield | ast.Assign | ast.Tuple | ast.List | ast.Dict)
        or last_name(user) == "append"
        for user in map(parent, reads)
    )
    return any(last_name(parent(node)) == "start" for node in reads) or not any(is_kept)


def _is_in_initializer(view: View, write: ast.AST) -> bool:
    """Whether only the workers of another boundary make the write."""
    function = function_of(write)
    references = view.references(function) if isinstance(function, Function) else []
    roles = ([each.arg for each in ancestors(node) if isinstance(each, ast.keyword)][:1] for node in references)
    return bool(references) and all(role in (["initializer"], ["worker_init_fn"], ["target"]) for role in roles)


def _removes(write: ast.AST) -> bool:
    is_deleted = isinstance(getattr(write, "ctx", None), ast.Del)
    return is_deleted or last_name(write) in ("pop", "popitem", "clear", "remove", "discard", "difference_update")


def _values_behind(statement: ast.stmt) -> list[ast.AST]:
    """The value that the statement stores, and those of the local names in it."""
    value = getattr(statement, "value", None)
    names = [node for node in ast.walk(value) if isinstance(node, ast.Name)] if value else []
    local = (
        binder for node in names if not (found := variable_of(node, node.id)).is_global for binder in bindings(found)
    )
    return list(filter(None, [value, *map(assigned_value, local)]))


def _ways_to(view: View, node: ast.AST) -> dict[ast.AST, list[ast.AST]]:
    """By function, nearest first: the node, and the calls that lead to it."""
    ways, level = {function_of(node): [node]}, [function_of(node)]
    for _ in range(_MAX_CALLERS):
        functions, level = [each for each in level if isinstance(each, Function)], []
        for function in functions:
            for call in calls_of(view, function):
                level += [] if function_of(call) in ways else [function_of(call)]
                ways.setdefault(function_of(call), []).append(call)
    return ways


def _order(view: View, write: ast.AST, creation: ast.AST) -> bool:
    """Whether the write comes first, in the nearest function that leads to both."""
    to_write, to_creation = _ways_to(view, write), _ways_to(view, creation)
    for function in (function for function in to_creation if function in to_write):
        last = max(file_of(node).offset(node) for node in to_write[function])
        return all(last < file_of(node).offset(node) for node in to_creation[function])
    return False


def _is_unconditional(write: ast.AST, creation: ast.AST) -> bool:
    branches = [outer for outer in ancestors(write) if isinstance(outer, ast.If | ast.For | ast.While | ast.Try)]
    return all(is_main_guard(outer) or outer in ancestors(creation) for outer in branches)

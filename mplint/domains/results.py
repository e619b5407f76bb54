"""What the parent does with a task's results, and what the task can raise."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.execution.conditions import Assumptions
from mplint.flow.uses import calls_of
from mplint.flow.values import Class, Container, Frame, Instance, Tensor, Term
from mplint.ir.facts import Node, Op, Scope
from mplint.map.reading import MUTATORS

#: Fewer tasks than this stay well below the usual limit of 1024 open files.
FEW_TASKS = 256
_WAITS_ONLY = frozenset(
    {"wait", "done", "ready", "cancel", "running", "cancelled", "remove", "discard", "clear", *MUTATORS}
)
_COLLECTS = ("list", "tuple", "sorted", "dict", "extend", "stack", "cat")


def is_read(program: Program, crossing: Crossing) -> bool:
    """Whether anything may look at the outcome. A result that leaves the function is taken to be read."""
    waits = program.names("waits") | program.names("iterates") | {"tqdm.tqdm"}
    holders = [crossing.site]
    is_lazy = crossing.boundary.results == "iterator"
    for holder in holders:
        is_global = holder.op is Op.BIND and not holder.scope.is_function
        if is_global and any(not read.parts for read in holder.module.named(holder.text, Op.NAME)):
            return True
        for user in holder.users:
            follow = [user]
            if user.op is Op.CALL and user.callee.op is Op.ATTR and user.callee.text in MUTATORS:
                target = user.callee.base
                if target.op is not Op.NAME or not target.parts or target.binding.op is Op.PARAM:
                    return True
                follow = target.parts
            elif user.op is Op.SET_ITEM and user.base.op is Op.NAME and user.base.parts:
                follow = user.base.parts
            elif user.op is Op.ATTR:
                if user.text not in (*_WAITS_ONLY, "items", "keys", "values"):
                    return True
                follow = calls_of(user) if user.text not in _WAITS_ONLY else []
            elif (
                (user.op is Op.CALL and (is_lazy or not program.is_call_of(user, None, *waits)))
                or user.op in (Op.RETURN, Op.YIELD, Op.STORE, Op.SET_ITEM)
                or (is_lazy and user.op is Op.ELEMENT)
            ):
                return True
            holders += [node for node in follow if node not in holders]
    return False


def is_kept(program: Program, crossing: Crossing) -> bool:
    """Whether the parent holds all the results at once."""
    if crossing.boundary.results != "iterator":
        return True
    holders = [(crossing.site, False)]
    for holder, is_item in holders:
        for user in holder.users:
            callee = user.callee.text if user.op is Op.CALL else ""
            if is_item and (user.op in (Op.DISPLAY, Op.SET_ITEM) or callee in MUTATORS) and user.text != "generator":
                if not _copies(program, user, crossing) and _may_hold_tensor(program, holder, crossing):
                    return True
                continue
            if not is_item and (callee in _COLLECTS or user.op is Op.STAR):
                return True
            passes = user.op in (Op.BIND, Op.NAME, Op.ELEMENT) or (
                not is_item and callee in ("tqdm", "enumerate", "zip")
            )
            holders += [(user, is_item or user.op is Op.ELEMENT)] if passes and len(holders) < 100 else []
    return False


def _copies(program: Program, store: Node, crossing: Crossing) -> bool:
    """Whether the item is written into a tensor."""
    target = store
    while target.op in (Op.SET_ITEM, Op.ITEM):
        target = target.base
    owners = program.flow.values(target, crossing.frame) if store.op is Op.SET_ITEM else {}
    return bool(owners) and all(isinstance(owner, Tensor) for owner in owners)


def _may_hold_tensor(program: Program, item: Node, crossing: Crossing) -> bool:
    """False for a part of an unpacked result that holds none."""
    source = item
    while source.op in (Op.NAME, Op.BIND) and len(source.parts) == 1:
        source = source.operand
    if source.op is not Op.ELEMENT or not isinstance(source.value, int) or source.operand.op is not Op.ELEMENT:
        return True
    parts = program.flow.containers.items_of(crossing.results[0].values, source, crossing.frame)
    return any(isinstance(value, Tensor) for value in program.contents.graph(parts, "pickle"))


def has_many_tasks(program: Program, crossing: Crossing) -> bool:
    """False when the code shows that there are only a few: a short display, a small range, one for each worker."""
    paths = [path.removesuffix("[]") for path in crossing.boundary.sends if path in ("iterable[]", "...[]")]
    if paths:
        return not any(all(_is_few(program, value, 0) for value in crossing.at(path)) for path in paths)
    loops = [guard.operand for guard in crossing.site.loops()]
    ranges = [loop for loop in loops if loop.op is Op.CALL and loop.callee.text == "arange"]
    values = (value for loop in loops if loop not in ranges for value in program.flow.values(loop, crossing.frame))
    terms = (Term(call, crossing.frame) for call in ranges)
    return not all(_is_few(program, value, 0) for value in (*values, *terms))


def _is_few(program: Program, value: object, depth: int) -> bool:
    flow = program.flow
    if isinstance(value, Term) and value.site.op is Op.CALL and value.site.callee.text in ("range", "arange"):
        bounds = value.site.arguments
        if len(bounds) not in (1, 2):
            return True  # chunks
        options = program.conditions.options(bounds[-1], value.frame, Assumptions(program.worlds[0]))
        if any(isinstance(option, int) and option > FEW_TASKS for option in options):
            return False
        # A number that is not known may be that of the workers. Only a length is that of the data.
        bound, frame = program.conditions.decisions.resolved(bounds[-1], value.frame)
        measured = bound.arguments if bound.op is Op.CALL and bound.callee.text == "len" else []
        return all(_is_few(program, data, depth + 1) for part in measured for data in flow.values(part, frame))
    if not isinstance(value, Container) or depth > 3:
        return False
    site, frame = value.call.site, value.call.frame
    if value.recipe:
        return any(all(_is_few(program, v, depth + 1) for v in flow.given(a)) for a in value.call.arguments)
    made_in = [slot.mutation or slot.source.node for slot in flow.containers.slots(value)]
    loops = {g: None for node in made_in for g in node.guards() if g.op is Op.LOOP and g not in set(site.guards())}
    sources = [*(loop.operand for loop in loops), *(part.operand for part in site.parts if part.op is Op.STAR)]
    return all(_is_few(program, inner, depth + 1) for source in sources for inner in flow.values(source, frame))


class Raised(NamedTuple):
    cls: Class
    site: Node
    frame: Frame


def escaping_exceptions(program: Program, crossing: Crossing) -> Iterator[Raised]:
    """The project's exceptions that the worker raises and does not catch."""
    flow, code = program.flow, program.worker_code(crossing)
    for site, frame in code.nodes(Op.RAISE):
        for value in flow.values(site.operand, frame):
            if isinstance(value, Instance) and value.call:
                way = [*code.way_to(frame), (site, frame)]
                if not any(_catches(program, node, outer, value.cls) for node, outer in way):
                    yield Raised(value.cls, value.call.site, frame)


def _catches(program: Program, node: Node, frame: Frame, cls: Class) -> bool:
    flow = program.flow
    lineage = flow.classes.lineage(cls)
    for handled in (part for guard in node.guards() if guard.op is Op.TRY for part in guard.parts):
        for each in handled.parts if handled.op is Op.DISPLAY else [handled]:
            if each.op is Op.NOTHING or each.text in ("Exception", "BaseException"):
                return True
            if any(value in lineage for value in flow.values(each, frame)):
                return True
    return False


def handles_own_errors(crossing: Crossing) -> bool:
    """Whether the task is wrapped in a `try` that catches everything."""
    for frame in crossing.entries:
        handled = [part for guard in frame.scope.nodes(Op.TRY) if guard.guard is None for part in guard.parts]
        if any(part.op is Op.NOTHING or part.text in ("Exception", "BaseException") for part in handled):
            return True
    return False


def rebuild_problem(program: Program, raised: Raised) -> tuple[Scope, str] | None:
    """Unpickling calls `cls(*self.args)`. If that cannot work: the `__init__` at fault, and why."""
    classes, cls = program.flow.classes, raised.cls
    init = classes.method(cls, "__init__")
    if init is None or any(classes.find(cls, name) for name in ("__reduce__", "__reduce_ex__", "__new__")):
        return None
    params = init.params[1:]
    required = [param for param in params if param.value in ("", "keyword") and param.default.op is Op.NOTHING]
    if keyword_only := [param.text for param in required if param.value]:
        return init, f"`{keyword_only[0]}` is a required keyword"
    given = _arguments_kept(program, cls, raised.site)
    most = 1_000 if any(param.value == "*" for param in params) else sum(not param.value for param in params)
    if given is None or len(required) <= given <= most:
        return None
    return init, f"its `__init__` takes {len(required)} arguments but leaves {given} in `args`"


def _arguments_kept(program: Program, cls: Class, call: Node) -> int | None:
    """How many items `self.args` has: those of the last `__init__` call in the chain, else of the raise."""
    count = None if "*" in call.keywords else len(call.positional())
    for ancestor in program.flow.classes.ancestors(cls):
        init = program.flow.classes.method(ancestor, "__init__") if "__init__" in ancestor.scope.names else None
        if init is None:
            continue
        if any(store.text == "args" for store in init.nodes(Op.STORE)):
            return None
        chained = [inner for inner in init.nodes(Op.CALL) if inner.callee.text == "__init__"]
        if not chained:
            return None if "*" in call.keywords else len(call.positional())
        is_unbound = chained[0].callee.base.op is not Op.CALL
        count = None if "*" in chained[0].keywords else len(chained[0].positional()) - is_unbound
    return count

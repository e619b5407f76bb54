"""What a worker writes to its own copy, and the parent then looks for in the original."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mplint.crossings.crossing import Crossing
from mplint.crossings.order import Ancestry, exclude_each_other
from mplint.crossings.program import Program, mentions
from mplint.domains.sequence import ancestry_of, branches, meetings
from mplint.domains.writes import changes_through, fillings, is_augmented
from mplint.execution.running import Running
from mplint.flow.attributes import CONSTRUCTORS
from mplint.flow.uses import attribute_nodes, calls_of
from mplint.flow.values import Call, Caller, Container, Frame, Gap, Hop, Instance, Object, Trail, creation
from mplint.ir.facts import Module, Node, Op

_LATER_DEPTH = 2
_FILLABLE = ("list", "dict", "set", "deque", "defaultdict")
#: They look at an object without caring what is in it.
_INDIFFERENT = ("isinstance", "id", "type", "hasattr")


class LostWrite(NamedTuple):
    write: Node
    frame: Frame
    #: The expression for what is written.
    target: Node
    #: Where the parent looks at it.
    read: Node


class LostWrites:
    def __init__(self, program: Program, crossing: Crossing) -> None:
        self._program = program
        self._flow = program.flow
        self._crossing = crossing
        self._code = program.worker_code(crossing)

    def __iter__(self) -> Iterator[LostWrite]:
        # With no start in sight, nothing can be shown to come after it.
        is_placed = self._crossing.start_sites or "start" not in self._crossing.boundary.starts
        for frame in self._code.frames if is_placed else ():
            scope = frame.scope
            if scope.name in CONSTRUCTORS:
                continue
            candidates = [(bind, bind, self._reads_of_global(bind)) for bind in scope.nodes(Op.BIND) if bind.value]
            for store in scope.nodes(Op.STORE):
                if _is_from_outside(store.base) and not self._keeps_argument(store, frame):
                    candidates.append((store, store, self._reads_of_attribute(store, frame)))
            for write, holder in fillings(scope):
                if _is_from_outside(holder):
                    candidates.append((write, holder, self._reads_of_container(write, holder, frame)))
            for write, target, reads in candidates:
                read = next((read for read in reads if not _is_cache_check(write, target, read)), None)
                if read is not None and not self._runs_in_parent(write) and not self._is_swapped(write, frame):
                    yield LostWrite(write, frame, target, read)

    def _keeps_argument(self, store: Node, frame: Frame) -> bool:
        """A worker that notes what it was started with, or what it is sent, is not handing back a result."""
        value = store.assigned
        is_parameter = value.op is Op.NAME and len(value.parts) == 1 and value.binding.op is Op.PARAM
        if not is_parameter or self._crossing.boundary.of or self._crossing.boundary.datasets:
            return False
        callers = (site.scope for site, _ in self._code.way_to(frame)[-1:])
        is_sent = any(read.text == "recv" for scope in callers for read in scope.nodes(Op.ATTR))
        return is_sent or any(entry.scope is store.scope for entry in self._crossing.entries)

    def _is_swapped(self, write: Node, frame: Frame) -> bool:
        """Whether the way to the write goes through an attribute that the worker sets to an object of its own."""
        stores = (store for store, _ in self._code.nodes(Op.STORE) if store is not write)
        swapped = {s.text for s in stores if s.scope.name not in CONSTRUCTORS and s.assigned.op is Op.CALL}
        calls = (site for site, _ in self._code.way_to(frame) if site.op is Op.CALL)
        return any(swapped.intersection(call.callee.dotted.split(".")[1:-1]) for call in calls)

    def _reads_of_global(self, write: Node) -> Iterator[Node]:
        module, name = write.module, write.text
        own = [bind for bind in module.global_bindings(name) if bind.scope not in self._code.scopes]
        if not own or not all(
            _is_placeholder(bind.assigned) or (is_augmented(write) and not bind.value) for bind in own
        ):
            return
        reads = [read for read in module.named(name, Op.NAME) if not any(p.scope.is_function for p in read.parts)]
        yield from filter(self._is_later, reads)
        for other in self._parent_modules():
            on_module = (read for read in other.named(name, Op.ATTR) if other is not module and self._is_later(read))
            yield from (read for read in on_module if _passes(self._flow.values(read).values(), module, name))

    def _reads_of_attribute(self, write: Node, frame: Frame) -> Iterator[Node]:
        flow, name = self._flow, write.text
        modules = dict.fromkeys([write.module, *self._parent_modules()])
        reads = [read for module in modules for read in attribute_nodes(module, name) if read.op is Op.ATTR]
        reads = [read for read in reads if read.scope not in self._code.scopes and read.scope.name not in CONSTRUCTORS]
        owners = flow.values(write.base, frame) if reads else {}
        if any(isinstance(owner, Object) and owner.type.startswith("multiprocessing.") for owner in owners):
            return  # the plain object stands in for a shared one where there are no processes
        for owner in owners:
            if not isinstance(owner, Instance) or not self._is_parents(owner.call):
                continue
            stores = [*flow.attributes.inside_stores(owner, name), *flow.attributes.outside_stores(owner, name)]
            own = [store.assigned for store, _ in stores if store.scope not in self._code.scopes]
            declared = flow.classes.find(owner.cls, name)
            own += declared.scope.names[name].parts[-1:] if declared else []
            is_intercepted = any(flow.classes.method(owner.cls, method) for method in (name, "__setattr__"))
            if all(map(_is_placeholder, own)) and not is_intercepted:
                yield from (read for read in reads if self._is_later(read) and self._is_on(read, owner))

    def _is_on(self, read: Node, owner: Instance) -> bool:
        flow = self._flow
        called = [frame for frame in self._later_code.frames if frame.scope is read.scope]
        frames = called or [flow.classes.frame_near(read.scope, self._crossing.frame)]
        return any(
            isinstance(value, Instance) and flow.attributes.is_same_object(owner, value)
            for frame in frames
            for value in flow.values(read.base, frame)
        )

    def _reads_of_container(self, write: Node, holder: Node, frame: Frame) -> Iterator[Node]:
        flow = self._flow
        with flow.solver.glancing():
            values = flow.values(holder, frame)
        for value, trail in values.items():
            is_counter = "collections.Counter" in self._program.objects.types(value)
            is_fillable = is_counter or (isinstance(value, Container) and value.kind in _FILLABLE)
            made = creation(value) if is_fillable else self._array(trail) if isinstance(value, Gap) else None
            if made is None or not self._is_parents(made):
                continue
            key = None if _starts_blank(made.site) else _new_key(write, made.site)
            if key is not None or _starts_blank(made.site):
                holders = [held for held in self._holders(made.site, trail) if self._is_made_at(held, made.site)]
                reads = [held for held in holders if self._is_later(held) and self._looks(held, write, key)]
                if reads and not any(map(self._fills, holders)):
                    yield from reads

    def _holders(self, made: Node, trail: Trail | None) -> list[Node]:
        """The expressions outside the worker's code that may give the container."""
        found = [holder for holder, _ in self._flow.uses.of(made)]
        for hop in trail.hops() if trail else ():
            if hop.hop in (Hop.BOUND, Hop.STORED):
                found += hop.node.module.named(hop.node.text, Op.NAME if hop.hop is Hop.BOUND else Op.ATTR)
        return [holder for holder in dict.fromkeys(found) if holder.scope not in self._code.scopes]

    def _array(self, trail: Trail | None) -> Call | None:
        made = next((hop for hop in (trail.hops() if trail else ()) if hop.hop is Hop.MADE), None)
        if made is None or made.node.op is not Op.CALL:
            return None
        is_array = self._program.is_call_of(made.node, made.frame, *self._program.names("makes-array"))
        return Call(made.node, made.frame, ()) if is_array else None

    def _is_made_at(self, node: Node, site: Node) -> bool:
        """Whether the expression can only be that object."""
        made = [creation(value) or self._array(trail) for value, trail in self._flow.values(node).items()]
        return bool(made) and all(call is not None and call.site is site for call in made)

    def _fills(self, holder: Node) -> bool:
        """Whether the parent puts things in it, which explains why it reads it."""
        changes = (change for change in changes_through(holder) if change.callee.text != "clear")
        return any(self._is_with_crossing(change) or not change.scope.is_function for change in changes) or any(
            user.op is Op.ATTR and user.text in ("append", "extend", "update") and not calls_of(user)
            for user in holder.users
        )

    def _looks(self, holder: Node, write: Node, key: object) -> bool:
        """Whether the expression is there for the container's content; with a key, for that entry."""
        if any(changes_through(holder)) or not holder.users:
            return False
        user = holder.users[0]
        if key is not None:
            reads = calls_of(user) if user.op is Op.ATTR and user.text == "get" else [user]
            return any(read.op in (Op.ITEM, Op.CALL) and _constant(read.parts[1:2]) == key for read in reads)
        if user.op is Op.ITEM and write.op is Op.SET_ITEM and write.base.op is not Op.ITEM:
            return len({_constant(each.parts[1:2]) for each in (user, write)} - {None}) < 2
        if user.op is not Op.CALL:
            return user.op not in (Op.STORE, Op.SET_ITEM, Op.BIND, Op.DISPLAY) or _is_returned(user)
        frame = self._flow.frames.open(user.scope)
        is_passed_on = self._flow.calls.callees(user, frame) or self._program.discovery.at(user, frame)
        return not is_passed_on and user.callee.text not in (*_INDIFFERENT, "partial")

    def _is_parents(self, made: Call | None) -> bool:
        if made is None or made.by is Caller.USER or made.site.scope in self._code.scopes:
            return False
        holder = creation(made.frame.receiver) if made.frame.receiver else None
        if holder and holder.site.scope in self._code.scopes:
            return False
        return not any(call.by is Caller.WORKER for call in made.frame.calls())

    def _parent_modules(self) -> list[Module]:
        return list({scope.module: None for ancestry in self._starts for scope in ancestry.sites})

    def _meetings(self, node: Node) -> list[tuple[Node, Node]]:
        own = ancestry_of(self._program, node)
        return [pair for start in self._starts for pair in meetings(start, own)]

    def _is_later(self, read: Node) -> bool:
        if read.scope in self._code.scopes:
            return False
        return self._follows_start(read) or read.scope in self._later_code.scopes

    def _follows_start(self, node: Node) -> bool:
        starts = (start for each in self._starts for start in each.sites.get(node.scope, ()))
        return any(start.order < node.order and not exclude_each_other(start, node) for start in starts)

    @functools.cached_property
    def _starts(self) -> list[Ancestry]:
        return self._program.order.ancestries(self._crossing)

    @functools.cached_property
    def _later_code(self) -> Running:
        """The functions that the parent calls once the workers have started."""
        frames = {frame: None for each in self._starts for sites in each.sites.values() for frame in sites.values()}
        sites = [(site, f) for f in frames for op in (Op.CALL, Op.ATTR) for site in f.scope.nodes(op)]
        defines = self._program.code.index.defines
        later = [
            (s, f) for s, f in sites if defines((s.callee if s.op is Op.CALL else s).text) and self._follows_start(s)
        ]
        with self._flow.solver.glancing():
            entered = [inner for site, frame in later for inner in self._flow.calls.callees(site, frame)]
        return Running(self._flow, [f for f in entered if f.call and f.call.by is not Caller.WORKER], _LATER_DEPTH)

    def _is_with_crossing(self, node: Node) -> bool:
        """Whether the run that makes the crossing may get here too. Only a branch can show that it does not."""
        own, starts = ancestry_of(self._program, node), self._starts
        return bool(self._meetings(node)) or not any(scope in start.sites for start in starts for scope in own.sites)

    def _runs_in_parent(self, write: Node) -> bool:
        return bool(self._meetings(write))


def _is_from_outside(holder: Node) -> bool:
    """Whether the expression hangs on a parameter, a global or a captured variable."""
    while holder.op in (Op.ATTR, Op.ITEM, Op.ELEMENT, Op.BIND) or (holder.op is Op.NAME and len(holder.parts) == 1):
        if holder.op is Op.NAME and holder.binding.scope is not holder.scope:
            return True
        holder = holder.base
    return holder.op is Op.PARAM or (holder.op is Op.NAME and not holder.parts)


def _is_placeholder(value: Node) -> bool:
    """A value that only waits to be replaced."""
    if value.op is Op.CALL:
        return value.callee.dotted == "float" or _starts_blank(value)
    return value.value in (None, 0, -1, "") if value.op is Op.CONST else value.op is Op.DISPLAY and not value.parts


def _starts_blank(made: Node) -> bool:
    if made.op is Op.BINARY:
        return made.text == "Multiply" and any(_starts_blank(part) for part in made.parts if part.op is Op.DISPLAY)
    if made.op is Op.DISPLAY:
        return all(map(_is_placeholder, made.parts[1::2] if made.text == "dict" else made.parts))
    name = made.callee.text if made.op is Op.CALL else ""
    is_empty = name in (*_FILLABLE, "OrderedDict", "Counter") and not made.positional()
    return is_empty or name == "defaultdict" or name.startswith(("zeros", "empty", "full", "ones"))


def _constant(nodes: list[Node]) -> object:
    return next((node.value for node in nodes if node.op is Op.CONST), None)


def _new_key(write: Node, made: Node) -> object:
    """The constant key that the write adds to a dict which is written out without it."""
    if write.op is not Op.SET_ITEM or write.base.op is Op.ITEM or (made.op, made.text) != (Op.DISPLAY, "dict"):
        return None
    key, entries = _constant(write.parts[1:2]), zip(made.parts[::2], made.parts[1::2], strict=True)
    is_new = all(name.op is Op.CONST and (name.value != key or _is_placeholder(value)) for name, value in entries)
    return key if is_new else None


def _is_returned(node: Node) -> bool:
    return any(user.op is Op.RETURN for user in node.users)


def _passes(trails: Iterable[Trail | None], module: Module, name: str) -> bool:
    """Whether one of the values comes from that global."""
    hops = (hop.node for trail in trails if trail for hop in trail.hops())
    return any(node.op is Op.BIND and node.text == name and node.module is module for node in hops)


def _is_cache_check(write: Node, target: Node, read: Node) -> bool:
    """The worker sets it on first use, and the parent asks whether it is set before it uses it."""
    name = {target.text}
    if not any(mentions(guard.test, name, 3) for guard in branches(write)):
        return False
    is_test = any(user.op in (Op.WHEN, Op.NOT, Op.BOOL) or _is_none_test(user) for user in read.users)
    return is_test or any(mentions(guard.test, name, 3) for guard in branches(read))


def _is_none_test(node: Node) -> bool:
    return node.op is Op.COMPARE and node.right.op is Op.CONST and node.right.value is None

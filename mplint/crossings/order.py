"""What can run before what, judged on the graph of calls that lead to each place."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mplint.crossings.hooks import hook_runs_first
from mplint.execution.climbing import Climb, Rung, calls_into
from mplint.execution.conditions import Assumptions
from mplint.flow.attributes import CONSTRUCTORS
from mplint.flow.classes import self_class
from mplint.flow.values import Caller, Class, Frame, Instance, Value, known
from mplint.ir.facts import Node, Op, Scope

if TYPE_CHECKING:
    from mplint.crossings.crossing import Crossing
    from mplint.crossings.program import Program

#: With no caller in sight, these run in the worker, not in the parent.
_WORKER_METHODS = frozenset({"__getitem__", "__getitems__", "__iter__", "__next__", "__call__", "forward", "get"})
_OPPOSITE = {Op.WHEN: Op.UNLESS, Op.UNLESS: Op.WHEN}
_NEVER_IN_BETWEEN = (*CONSTRUCTORS, "__del__")
#: How many calls in a row may be known only by their spelling.
_GUESSED_CALLS = 2


@dataclass
class Ancestry:
    """The places, in one process, that a node runs under."""

    sites: dict[Scope, dict[Node, Frame]] = field(default_factory=dict)
    #: The scopes among them that nothing in the project calls.
    roots: list[Scope] = field(default_factory=list)
    #: The calls by which a library starts some of them in a worker.
    worker_calls: list[Node] = field(default_factory=list)


class Order:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._flow = program.flow
        self._ancestries: dict[tuple[Node, Frame, bool, bool], Ancestry] = {}

    def ancestry(self, node: Node, frame: Frame, *, outside_items: bool = False, one_thread: bool = False) -> Ancestry:
        """`outside_items` leaves out the ways through a dataset's item methods; `one_thread` stops at a `Thread`."""
        key = node, frame, outside_items, one_thread
        if key not in self._ancestries:
            found = self._ancestries[key] = Ancestry()

            def passes(step: Rung) -> bool:
                if step.by is Caller.WORKER and self._has_workers(step):
                    found.worker_calls.append(step.site)
                    return False
                is_item = outside_items and step.frame.scope.name in _WORKER_METHODS
                return not is_item and not (one_thread and self._starts_thread(step))

            climb = Climb(lambda step: calls_into(self._flow, step.frame), passes)
            with self._flow.solver.thorough():
                for step in climb.rungs(node, frame):
                    found.sites.setdefault(step.site.scope, {}).setdefault(step.site, step.frame)
            found.roots = [top.frame.scope for top in climb.tops]
        return self._ancestries[key]

    def _starts_thread(self, call: Rung) -> bool:
        is_callback = call.by is Caller.LIBRARY and call.site.op is Op.CALL
        return is_callback and self._program.is_call_of(call.site, call.frame, "threading.Thread")

    def _has_workers(self, call: Rung) -> bool:
        crossings = self._program.discovery.at(call.site, call.frame) if call.site.op is Op.CALL else []
        return not crossings or any(crossing.may_have_workers for crossing in crossings)

    def ancestries(self, crossing: Crossing) -> list[Ancestry]:
        near = self._flow.classes.frame_near
        return [self.ancestry(site, near(site.scope, crossing.frame)) for site in crossing.moments]

    def may_precede(self, node: Node, frame: Frame, crossing: Crossing) -> bool:
        """Whether the process that makes the crossing can have run the node by then."""
        if self._is_cleared(node, frame, crossing):
            return False
        if node.scope.name in CONSTRUCTORS and not self._starts_workers(node.scope, crossing):
            return True
        if crossing.is_presumed:
            if self._program.discovery.is_confined(crossing.site):
                return False  # the instance only stands for others of its class, which get no such call
            above = self.ancestry(node, frame, outside_items=True)
            roots = above.roots
            if any(scope.name in _WORKER_METHODS for scope in self.ancestry(node, frame).sites):
                # It is left to the workers on purpose. A loader and an earlier call are too much to presume.
                # PyG's datasets spell `__len__` as `len`.
                roots = [root for root in roots if not root.owner or root.name.startswith("__") or root.name == "len"]
            return self._serves_dataset(frame, above, crossing) and any(self._is_entry(root, frame) for root in roots)
        return self._may_come_first(node, frame, crossing, _GUESSED_CALLS)

    def _starts_workers(self, scope: Scope, crossing: Crossing) -> bool:
        if any(site.scope is scope for site in crossing.moments):
            return True
        return not crossing.boundary.datasets and all(scope in after.sites for after in self.ancestries(crossing))

    def _may_come_first(self, node: Node, frame: Frame, crossing: Crossing, guesses: int) -> bool:
        before = self.ancestry(node, frame, one_thread=True)  # how far another thread has got is not known
        for after in self.ancestries(crossing):
            if node.op is Op.STORE and _result_of(node.assigned) in after.sites.get(node.scope, ()):
                continue  # it keeps what the call that starts the workers gives back
            if self._leads(before, after, crossing):
                return True
            is_related = any(scope in after.sites for scope in before.sites)
            for root in () if _is_temporary(node) else before.roots:
                is_apart = root not in after.sites and (root.is_function or not is_related)
                is_apart = is_apart and not self._is_other_script(root, before, after)
                is_apart = is_apart and self._is_entry(root, frame, crossing) and not self._is_unused(root, before)
                if is_apart and self._fits_in(root, crossing, guesses):
                    return True
        return False

    def _is_unused(self, root: Scope, before: Ancestry) -> bool:
        """A method of an application's dataset that nothing names does not do what is left to the workers."""
        classes = self._flow.classes
        if not root.owner or root.name.startswith("__") or self._program.is_library(root.module):
            return False
        is_left = any(scope.name in _WORKER_METHODS for scope in before.sites)
        if not is_left or not classes.find(Class(root.owner, None), "__getitem__"):
            return False
        with self._flow.solver.thorough():
            return not self._flow.callers.spelling(root)

    def _is_other_script(self, root: Scope, before: Ancestry, after: Ancestry) -> bool:
        """Whether this only runs as a program, and the crossing only from files that nothing imports."""
        is_script = root.kind == "module" and all(map(self.under_main_guard, before.sites[root]))
        modules = {scope.module for scope in after.roots}
        return is_script and root.module not in modules and not any(map(self._program.is_imported, modules))

    def _fits_in(self, root: Scope, crossing: Crossing, guesses: int) -> bool:
        """Code with no known caller is placed by the calls that spell its name, or by the function that defines it."""
        if not root.is_function or root.name.startswith("__"):
            return True
        with self._flow.solver.thorough():
            sites = [root.definition] if root.enclosing_function else list(self._flow.callers.spelling(root))
        frames = self._flow.frames
        return (not sites and guesses == _GUESSED_CALLS) or (
            guesses > 0
            and any(self._may_come_first(site, frames.open(site.scope), crossing, guesses - 1) for site in sites)
        )

    def _serves_dataset(self, frame: Frame, above: Ancestry, crossing: Crossing) -> bool:
        """With no loader in sight, what others do to a dataset's items cannot be placed before or after it."""
        datasets = (value for value in crossing.datasets if isinstance(value, Instance))
        family = {cls.scope for dataset in datasets for cls in self._flow.classes.ancestors(dataset.cls)}
        return not (family and frame.scope.owner) or any(
            scope is crossing.site.scope or scope.owner in family for scope in above.sites
        )

    def surely_precedes(self, node: Node, frame: Frame, crossing: Crossing) -> bool:
        """The same, but only if one function or script is seen to do both in that order."""
        before = self.ancestry(node, frame)
        is_earlier = any(self._leads(before, after, crossing) for after in self.ancestries(crossing))
        return is_earlier and not self._is_cleared(node, frame, crossing)

    def surely_follows(self, node: Node, frame: Frame, crossing: Crossing) -> bool:
        """Whether every way to the node starts where a way to the crossing does, and gets there later."""
        own, afters = self.ancestry(node, frame), self.ancestries(crossing)
        is_related = bool(own.roots) and all(any(root in after.sites for after in afters) for root in own.roots)
        is_earlier = crossing.is_presumed or any(self._leads(own, after, crossing) for after in afters)
        return is_related and not is_earlier

    def _leads(self, before: Ancestry, after: Ancestry, crossing: Crossing) -> bool:
        return _is_earlier(before, after) or hook_runs_first(self._program, before.sites, after.sites, crossing)

    def _is_cleared(self, store: Node, frame: Frame, crossing: Crossing) -> bool:
        """Whether the parent deletes the attribute, or sets it to None, between the store and the crossing."""
        if store.op is not Op.STORE or store.assigned.op is Op.CONST:
            return False
        modules = dict.fromkeys([store.module, crossing.site.module])
        stores = [other for module in modules for other in module.named(store.text, Op.STORE)]
        clears = [other for other in stores if other.assigned.op is Op.CONST and other.assigned.value is None]
        reads = (read for module in modules for read in module.named(store.text, Op.ATTR))
        clears += [user for read in reads for user in read.users if user.op is Op.DELETE]
        before = self.ancestry(store, frame).sites if clears else {}
        for clear in clears:
            later = self.ancestry(clear, self._flow.classes.frame_near(clear.scope, frame)).sites
            for scope in (scope for scope in later if scope in before):
                last = max(site.order for site in before[scope])
                moments = [site.order for after in self.ancestries(crossing) for site in after.sites.get(scope, ())]
                is_between = (last < site.order < min(moments, default=math.inf) for site in later[scope])
                if any(is_between) and not self._is_stored_elsewhere(before, scope):
                    return True
        return False

    def _is_stored_elsewhere(self, sites: dict[Scope, dict[Node, Frame]], cleared_in: Scope) -> bool:
        """Whether the parent also gets to the store by asking for an item, after the constructor has cleared it."""
        if cleared_in.name not in CONSTRUCTORS:
            return False
        frames = (frame for scope, found in sites.items() if scope.name in _WORKER_METHODS for frame in found.values())
        calls = (call for frame in frames for call in calls_into(self._flow, frame))
        return any(call.by is Caller.CODE and call.site.scope is not cleared_in for call in calls)

    def is_before(self, first: Node, second: Node) -> bool:
        frames = self._flow.frames
        return _is_earlier(*(self.ancestry(node, frames.open(node.scope)) for node in (first, second)))

    def follows_fork(self, node: Node, crossing: Crossing) -> bool:
        """Whether the node runs only once the pool that gets this task has started its workers."""
        subject = crossing.use.subject
        pools = self._program.discovery.of_subject(subject) if crossing.boundary.of and subject else []
        return any(
            "call" in pool.boundary.starts and self.is_before(pool.site, node) and not self.is_before(node, pool.site)
            for pool in pools
        )

    def _is_entry(self, root: Scope, frame: Frame, crossing: Crossing | None = None) -> bool:
        """Whether the parent may call this, on the frame's object, though nothing is seen to."""
        if root.name == "__len__":
            return crossing is None or not self._is_sized_apart(crossing)
        if not root.is_function or root.name in (*CONSTRUCTORS, "__enter__", "__new__", "__init_subclass__"):
            return True
        is_workers = crossing is not None and root in self._program.worker_code(crossing).scopes
        if root.name.startswith(("_", "<")) or root.name in _WORKER_METHODS or is_workers:
            return False
        return not self._runs_only_on_others(root, frame.receiver)

    def _is_sized_apart(self, loader: Crossing) -> bool:
        """Whether it only gets wrappers that know their length without asking what they wrap."""
        datasets = known(loader.datasets)
        return bool(datasets) and all(self._program.objects.has(each, "has its own length") for each in datasets)

    def _runs_only_on_others(self, method: Scope, receiver: Value | None) -> bool:
        """Whether the project calls the method, and every time on an object that is plainly another one."""
        if not (method.owner and isinstance(receiver, Instance) and receiver.call):
            return False
        others = [entered.receiver for entered in self._flow.callers.of(method)]
        is_same = self._flow.attributes.is_same_object
        return bool(others) and all(isinstance(other, Instance) and not is_same(receiver, other) for other in others)

    def never_runs(self, node: Node, frame: Frame) -> bool:
        """Whether the project runs this method only on other objects than the frame's."""
        receiver = frame.receiver
        if frame.call or not (isinstance(receiver, Instance) and receiver.call) or node.scope.name in CONSTRUCTORS:
            return False
        above = self.ancestry(node, frame)
        is_called = not above.roots or above.worker_calls
        return not is_called and all(self._runs_only_on_others(root, receiver) for root in above.roots)

    def is_done_once_by_parent(self, node: Node, frame: Frame, crossing: Crossing) -> bool:
        """Whether the node only runs while a global or attribute is unset, and the parent has set it by then."""
        scope = node.scope
        setting = [*(bind for bind in scope.nodes(Op.BIND) if bind.value), *scope.nodes(Op.STORE)]
        tests = [guard for guard in node.guards() if guard.op in (Op.WHEN, Op.UNLESS)]
        is_once = any(
            guard in store.guards() and asks_if_set(guard, store.dotted) for guard in tests for store in setting
        )
        is_cached = not scope.params and not {"cache", "lru_cache"}.isdisjoint(scope.decorator_names)
        near = self._flow.classes.frame_on(scope, frame.receiver) if frame.receiver else self._flow.frames.open(scope)
        return (is_once or is_cached) and self.surely_precedes(node, near, crossing)

    def repeats(self, node: Node, frame: Frame) -> bool:
        """Whether the node runs in a loop, its own or a caller's."""
        sites = self.ancestry(node, frame).sites.values()
        return any(site.loops() for by_scope in sites for site in by_scope)

    def under_main_guard(self, node: Node) -> bool:
        """Whether the branches around the node keep an importer, such as a spawned worker, from running it."""
        conditions, world = self._program.conditions, self._program.worlds[0]
        frame = self._flow.frames.open(node.scope)
        return any(
            conditions.holds(guard.test, frame, Assumptions(world, False)) is (guard.op is Op.UNLESS)
            for guard in node.guards()
            if guard.op in (Op.WHEN, Op.UNLESS) and self._mentions_name(guard.test, 4)
        )

    def _mentions_name(self, node: Node, depth: int) -> bool:
        return node.text == "__name__" or (depth > 0 and any(self._mentions_name(p, depth - 1) for p in node.parts))

    def at_import(self, node: Node, frame: Frame | None = None) -> Iterator[Node]:
        """The unguarded module-level statements under which the node runs."""
        if not self.under_main_guard(node):
            ancestry = self.ancestry(node, frame or self._flow.frames.open(node.scope))
            sites = (site for scope, sites in ancestry.sites.items() if scope.kind == "module" for site in sites)
            yield from (site for site in sites if not self.under_main_guard(site))


def _is_earlier(before: Ancestry, after: Ancestry) -> bool:
    pairs: Iterable[tuple[Node, Node]] = (
        (first, second)
        for scope, sites in before.sites.items()
        for first in sites
        for second in after.sites.get(scope, ())
    )
    return any(
        (first.order < second.order and not exclude_each_other(first, second))
        or (take_turns(first, second) and not (first is second and _is_on_each_item(first)))
        for first, second in pairs
    )


def _is_temporary(store: Node) -> bool:
    """Whether another method than the constructor sets the attribute back to None, as `close` does after `open`."""
    owner = self_class(store.base) if store.op is Op.STORE else None
    others = (other for other in store.module.named(store.text, Op.STORE) if owner and self_class(other.base) is owner)
    return any(
        other.assigned.op is Op.CONST and other.assigned.value is None and other.scope.name not in _NEVER_IN_BETWEEN
        for other in others
    )


def _result_of(value: Node) -> Node:
    return _result_of(value.operand) if value.op is Op.ELEMENT else value


def _is_on_each_item(call: Node) -> bool:
    """`for worker in workers: worker.start()` runs once for each object."""
    receiver = call.callee.base if call.op is Op.CALL and call.callee.op is Op.ATTR else call
    is_local = receiver.op is Op.NAME and len(receiver.parts) == 1 and receiver.binding.op is Op.BIND
    return is_local and receiver.binding.assigned.op is Op.ELEMENT and len(call.loops()) == 1


def asks_if_set(test: Node, dotted: str) -> bool:
    """Whether the test is about nothing but this name or attribute being set."""
    if test.op in (Op.WHEN, Op.UNLESS, Op.NOT) or (test.op is Op.COMPARE and test.right.op is Op.CONST):
        return asks_if_set(test.parts[0], dotted)
    if test.op is Op.CALL and test.callee.text == "hasattr" and len(test.arguments) == 2:
        return dotted == f"{test.arguments[0].dotted}.{test.arguments[1].value}"
    return bool(dotted) and test.dotted == dotted


def exclude_each_other(first: Node, second: Node) -> bool:
    return bool(_parting_tests(first, second))


def take_turns(first: Node, second: Node) -> bool:
    """Whether a loop can run each after the other."""
    tests = _parting_tests(first, second)
    loops = set(first.loops()).intersection(second.loops())
    return any(not any(_is_fixed_in(loop, test) for test in tests) for loop in loops)


def _parting_tests(first: Node, second: Node) -> list[Node]:
    branches = {(guard.test, guard.op) for guard in first.guards() if guard.op in _OPPOSITE}
    return [g.test for g in second.guards() if g.op in _OPPOSITE and (g.test, _OPPOSITE[g.op]) in branches]


def _is_fixed_in(loop: Node, node: Node) -> bool:
    """Whether the expression is the same in every round."""
    if node.op is Op.NAME:
        return not any(loop in bind.guards() for bind in node.scope.nodes(Op.BIND) if bind.text == node.text)
    if node.op is Op.ATTR:
        stores = node.module.named(node.text, Op.STORE)
        return all(store.scope.name in CONSTRUCTORS for store in stores) and _is_fixed_in(loop, node.base)
    return node.op in (Op.CONST, Op.NOT, Op.BOOL, Op.COMPARE) and all(_is_fixed_in(loop, part) for part in node.parts)

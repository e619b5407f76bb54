"""One use of a process boundary."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from mplint.crossings.runs import is_test
from mplint.execution.climbing import calls_into
from mplint.execution.conditions import Assumptions, Vague
from mplint.execution.decisions import Decided
from mplint.execution.worlds import FORK, FRESH, REIMPORTING, SPAWN, UNKNOWN_METHOD, WINDOWS, Setting, World, under
from mplint.flow.values import (
    HIDDEN,
    MISSING,
    UNKNOWN,
    Caller,
    Constant,
    Frame,
    Hop,
    Instance,
    Member,
    Object,
    Term,
    Trail,
    Value,
    Values,
    add,
    known,
)
from mplint.ir.facts import Literal, Node, Op, Scope
from mplint.models.library import is_absent
from mplint.models.paths import Use
from mplint.models.patterns import matches
from mplint.models.schema import Boundary

if TYPE_CHECKING:
    from mplint.crossings.program import Program

#: A count that the user chooses may be any of these.
_ANY_COUNT = (1, 64)


class Payload(NamedTuple):
    name: str
    values: Values
    #: Serialized under fork too.
    always: bool
    #: It goes from the worker to the parent.
    returned: bool = False


class Crossing:
    def __init__(self, program: Program, boundary: Boundary, use: Use, trail: Trail | None = None) -> None:
        self.program = program
        self.boundary = boundary
        self.use = use
        #: How the pool, or the function that is called, came to be here.
        self.trail = trail
        self.site = use.call.site
        self.frame = use.call.frame
        self._possible: dict[tuple[World, Decided], bool] = {}

    @property
    def is_presumed(self) -> bool:
        return False

    @functools.cached_property
    def api(self) -> str:
        types = self.program.objects.types(self.use.subject) if self.use.subject else []
        return types[0] if types else self.boundary.call[0]

    @functools.cached_property
    def title(self) -> str:
        """As the user would name it: `DataLoader`, `Pool.map`."""
        boundary, subject = self.boundary, self.use.subject
        owner = (
            subject.cls.scope.name if isinstance(subject, Instance) else boundary.title or self.api.rpartition(".")[2]
        )
        if not (boundary.of or boundary.call[0].startswith("*")):
            is_titled = boundary.title and not boundary.keyword
            return owner if subject or is_titled or self.api.count(".") > 2 else self.api
        method = self.site.callee.text
        names = [name.removeprefix("*.") for name in boundary.call]
        return (
            owner
            if names == ["__call__"] or self.site.op is not Op.CALL
            else f"{owner}.{method if method in names else names[0]}"
        )

    def at(self, path: str) -> Values:
        with self.program.flow.solver.thorough():
            return self.use.at(path) if path else {MISSING: None}

    @functools.cached_property
    def applies(self) -> bool:
        """Whether its arguments make this call a boundary at all."""
        boundary = self.boundary
        if not self.use.suits_its_file(boundary):
            return False
        return all(any(self._matches(path, patterns)) for path, patterns in boundary.only_if.items()) and not any(
            all(self._matches(path, patterns)) for path, patterns in boundary.unless.items()
        )

    def _matches(self, path: str, patterns: list[Literal]) -> Iterator[bool]:
        given = Assumptions(self.program.worlds[0])
        values = [
            v for v, trail in self.at(path).items() if self.program.conditions.allows_trail(trail, given, [self.site])
        ]
        return (matches(value, patterns) for value in values or [MISSING])

    @functools.cached_property
    def serializer(self) -> str:
        return "dill" if self.is_set(self.boundary.dill_if) else self.boundary.serializer

    @functools.cached_property
    def is_daemon(self) -> bool:
        daemon, subject = self.boundary.daemon, self.use.subject
        if isinstance(subject, Instance) and any(
            self.program.flow.classes.find(subject.cls, n) for n in ("daemon", "Process")
        ):
            return False  # the usual way to make a pool whose workers may have children
        if isinstance(daemon, str):
            return self.is_set(daemon)
        values = self.at(self.boundary.unless_daemon)
        return daemon and all(is_absent(value) or (isinstance(value, Constant) and value.value) for value in values)

    def is_given(self, path: str) -> bool:
        return not all(map(is_absent, self.at(path)))

    def is_resolved(self, path: str) -> bool:
        return UNKNOWN not in self.at(path)

    @property
    def is_batched(self) -> bool:
        return not any(isinstance(size, Constant) and size.value is None for size in self.at("batch_size"))

    def is_set(self, path: str) -> bool:
        return any(isinstance(value, Constant) and bool(value.value) for value in self.at(path))

    @functools.cached_property
    def payloads(self) -> list[Payload]:
        boundary = self.boundary
        listed = [*((path, False) for path in boundary.inherits), *((path, True) for path in boundary.sends)]
        found = []
        for path, always in listed:
            if path == "self" and isinstance(subject := self.use.subject, Object) and subject.call.site is self.site:
                found += [Payload(kept, self.at(kept), always) for kept in self.program.objects.model(subject).keeps]
            else:
                found.append(Payload(path.replace("...", "arguments").replace("[]", "[i]"), self.at(path), always))
        callees = [run.partition("(")[0] for run in boundary.runs]
        # A library's attribute is only known to be a method, which takes its object along, where it is called.
        for name, values, always, _ in [payload for payload in found if payload.name in callees]:
            if owners := {value.owner: trail for value, trail in values.items() if isinstance(value, Member)}:
                found.append(Payload(f"{name}.__self__", owners, always))
        return found

    @functools.cached_property
    def results(self) -> list[Payload]:
        """What comes back: a task's result, or a loader's batch."""
        collate = self.boundary.collate
        if not (collate or self.boundary.results):
            return []
        runs = self.boundary.runs
        if collate:
            is_default = not self.is_given(collate)
            runs = tuple(run for run in runs if ("__getitem__" in run if is_default else run.startswith(collate)))
        values: Values = {}
        flow = self.program.flow
        for functions, call in self.use.callbacks(runs[-1:] if self.boundary.results else runs, Caller.WORKER):
            for frame in flow.calls.frames_of(functions, call):
                with flow.solver.glancing() if collate else flow.solver.thorough():
                    add(values, flow.calls.returned(frame) if frame.scope.name != "__init__" else {})
        return [Payload("batch" if collate else "result", values, always=True, returned=True)]

    @functools.cached_property
    def entries(self) -> list[Frame]:
        """Where the worker's code begins."""
        callbacks = self.use.callbacks(self.boundary.runs, Caller.WORKER)
        frames_of = self.program.flow.calls.frames_of
        return list({frame: None for functions, call in callbacks for frame in frames_of(functions, call)})

    @functools.cached_property
    def datasets(self) -> Values:
        found: Values = {}
        for path in self.boundary.datasets:
            add(found, self.at(path))
        return found

    @functools.cached_property
    def count_values(self) -> Values:
        values = self.at(self.boundary.workers if self.boundary.workers != "one" else "")
        found = {value: trail for value, trail in values.items() if not self._is_copied(value, trail)}
        return add(found, {UNKNOWN: None}) if self._is_configured(found.get(HIDDEN)) else found

    def _is_configured(self, hidden: Trail | None) -> bool:
        """Whether the options that may hide the count are unpacked from a config's section that has one."""
        hops = [hop for hop in hidden.hops() if hop.hop is Hop.PASSED] if hidden else []
        keys = {key for hop in hops for key in _keys_read(hop.node, self.program.flow.values(hop.node, hop.frame))}
        return bool(keys) and any(
            setting.section in keys and setting.key == self.boundary.workers and setting.count > 0
            for setting in self.program.code.project.worker_settings
        )

    def _is_copied(self, value: Value, trail: Trail | None) -> bool:
        """`other_loader.num_workers`: whoever made that loader has already dealt with its workers."""
        hops = trail.hops() if trail and not isinstance(value, Constant | Term) else ()
        reads = ((hop.node.assigned if hop.hop in (Hop.BOUND, Hop.STORED) else hop.node, hop.frame) for hop in hops)
        named = ((read, frame) for read, frame in reads if read.op is Op.ATTR and read.text == self.boundary.workers)
        return any(self._is_some_loader(read.base, frame) for read, frame in named)

    def _is_some_loader(self, owner: Node, frame: Frame) -> bool:
        """Whether an object of unknown origin is annotated as a loader, or read as only a loader can be."""
        if known(self.program.flow.values(owner, frame)) or not owner.dotted:
            return False
        if any(param.annotation.imported_as == self.title for param in owner.parts if param.op is Op.PARAM):
            return True
        reads = [read for read in owner.scope.nodes(Op.ATTR) if read.base.dotted == owner.dotted]
        marks = self.program.names("loader-attributes")
        return any(read.text in marks or (read.text == "dataset" and self.site in read.users) for read in reads)

    @functools.cached_property
    def may_have_workers(self) -> bool:
        """A quick test, which does not look at branches."""
        if not self.applies or self._is_run_in_place():
            return False
        off = (MISSING, HIDDEN)
        return self.boundary.workers in ("", "one") or any(
            value not in off and not (isinstance(value, Constant) and not value.value) for value in self.count_values
        )

    def _is_run_in_place(self) -> bool:
        """A `Process` that is not started: only `run` is called, or a test tries its methods."""
        if "start" not in self.boundary.starts or not isinstance(self.use.subject, Instance):
            return False
        is_tried = is_test(self.program, self.site.module) or self.program.flow.uses.attributes_of(self.site, "run")
        return bool(is_tried) and not self.start_sites

    def counts(self, world: World, decided: Decided = frozenset()) -> list[int]:
        """How many workers there can be, when there are any."""
        boundary, conditions = self.boundary, self.program.conditions
        if boundary.workers == "one":
            return [1]
        given, found = Assumptions(world, decided=decided), []
        for value, trail in (self.count_values if boundary.workers else self.at(boundary.size)).items():
            if conditions.allows_trail(trail, given, [self.site]):
                for option in [None] if is_absent(value) else conditions.of_value(value, given):
                    if option is None:
                        found += [] if boundary.workers else [64]
                    elif isinstance(option, Vague) or not isinstance(option, int):
                        # A branch on the way may cap it: `if workers > 1: workers = 1`.
                        capped = (Assumptions(world, None, self._positive, (count,), decided) for count in _ANY_COUNT)
                        found += [
                            each.counts[0] for each in capped if conditions.allows_trail(trail, each, [self.site])
                        ]
                    else:
                        found.append(64 if option < 0 else option)
        pins = self.program.targets.pins_below
        is_off = boundary.one_is_off or any(pins(*limit) for limit in boundary.one_is_off_below.items())
        return [count for count in found if count > is_off]

    def has_several_workers(self, world: World) -> bool:
        if self.boundary.workers == "one":
            # In a helper that several callers share, one's loop does not repeat another's process.
            repeats, calls = self.program.order.repeats, calls_into(self.program.flow, self.frame)
            return bool(self.site.loops()) or (bool(calls) and all(repeats(call.site, call.frame) for call in calls))
        return max(self.counts(world), default=0) > 1

    @functools.cached_property
    def _positive(self) -> frozenset[str]:
        return frozenset(name for trail in self.count_values.values() for name in _spellings(trail) if name)

    def assumptions(self, world: World) -> Assumptions:
        return Assumptions(world, None, self._positive)

    @functools.cached_property
    def settings(self) -> list[Setting]:
        """Every world in which it has workers, with each start method that it can have there."""
        return [
            Setting(world, method)
            for world in (self.program.starting.worlds(self) if self.may_have_workers else ())
            if self.counts(world) and self._is_reachable(self.assumptions(world))
            for method in self._methods(world)
            if world != WINDOWS or method in (SPAWN, FRESH, UNKNOWN_METHOD)
        ]

    @functools.cached_property
    def decided(self) -> Decided:
        """What every path to it has settled."""
        decisions = self.program.conditions.decisions
        found = [*decisions.on_way_to(self.site, self.frame), *decisions.along(self.trail)]
        subject = self.use.subject
        for name in self.boundary.starts if isinstance(subject, Instance) else ():
            assert isinstance(subject, Instance)
            # Where the object replaces its own `start`, there is no process.
            for store, frame in self.program.flow.attributes.inside_stores(subject, name):
                found += decisions.avoiding(store, frame)
        return frozenset(found)

    def in_worker(self, world: World) -> Assumptions:
        """The branches that lead here still hold in the worker, but it enters functions by calls of its own."""
        return Assumptions(world, decided=frozenset(pair for pair in self.decided if not isinstance(pair[0], Scope)))

    def is_possible(self, world: World, decided: Decided) -> bool:
        """Whether it still has workers on a path that has settled this much."""
        if (world, decided) not in self._possible:
            given = self.assumptions(world)._replace(decided=decided)
            self._possible[world, decided] = bool(self.counts(world, decided)) and self._is_reachable(given)
        return self._possible[world, decided]

    def pickled_in(self, payload: Payload) -> list[Setting]:
        return self.settings if payload.always else under(self.settings, *REIMPORTING, FRESH)

    def _is_reachable(self, given: Assumptions) -> bool:
        conditions = self.program.conditions
        return conditions.allows_trail(self.trail, given) and conditions.is_reachable(self.site, self.frame, given)

    def _methods(self, world: World) -> list[str]:
        subject = self.use.subject
        contexts = self.at(self.boundary.context)
        if isinstance(subject, Object) and subject.source and all(map(is_absent, contexts)):
            is_context = not isinstance(subject.source, Object) or self.program.objects.has(subject.source, "context")
            contexts = self._receivers(subject) if is_context else contexts
        elif isinstance(subject, Instance) and (extended := self._extended_contexts(subject)):
            contexts = extended
        found = self._pinned(contexts, self.assumptions(world))
        if None in found and self.is_set(self.boundary.spawns_if):
            return [SPAWN]
        return list(
            dict.fromkeys(m for method in found for m in ([method] if method else self._default_methods(world)))
        )

    def _extended_contexts(self, instance: Instance) -> Values:
        """The context of a class such as `class Worker(context.Process)`."""
        flow = self.program.flow
        bases = [base for cls in flow.classes.ancestors(instance.cls) for base in cls.scope.definition.parts]
        return {v.owner: trail for base in bases for v, trail in flow.values(base).items() if isinstance(v, Member)}

    def _receivers(self, made: Object) -> Values:
        """The context whose `Pool` or `Process` this is, with its trail."""
        assert made.source is not None
        callee = made.call.site.callee
        receivers = self.program.flow.values(callee.base, made.call.frame) if callee.op is Op.ATTR else {}
        return {made.source: receivers.get(made.source)}

    def _pinned(self, contexts: Mapping[Value, Trail | None], given: Assumptions, depth: int = 0) -> list[str | None]:
        """The start method of each context; None for the default."""
        conditions, objects = self.program.conditions, self.program.objects
        found: list[str | None] = []
        for context, trail in contexts.items():
            if not conditions.allows_trail(trail, given):
                continue
            if is_absent(context) or self.program.is_named(context, "multiprocessing", "torch.multiprocessing"):
                found.append(None)
            elif objects.has(context, "context"):
                # `self.context = get_context(self.context)` seems to be given itself.
                found += self._pinned(objects.argument(context, "method"), given, depth + 1) if depth < 2 else []
            else:
                options = conditions.of_value(context, given) if isinstance(context, Constant | Term) else [None]
                found += [option if option in (FORK, *REIMPORTING) else UNKNOWN_METHOD for option in options]
        return found

    def _default_methods(self, world: World) -> list[str]:
        method = self.boundary.method
        if world.platform in self.boundary.forks_on and self.has_several_workers(world):
            return [FORK]
        if method == "multiprocess":
            return self.program.multiprocess_starting.default_methods(self.site, self.frame, world)
        if method == "default":
            return self.program.starting.default_methods(self.site, self.frame, world)
        if method == "fork where it exists":
            return [SPAWN if world == WINDOWS else FORK]
        return [method]

    @functools.cached_property
    def start_sites(self) -> list[Node]:
        return self.program.discovery.start_sites(self)

    @property
    def moments(self) -> list[Node]:
        """Where its values are taken: where the workers start, or else the call itself."""
        return self.start_sites or [self.site]


class PresumedCrossing(Crossing):
    """A dataset that no loader is seen to get. It exists to be put in one."""

    def __init__(self, program: Program, boundary: Boundary, use: Use, dataset: Instance) -> None:
        super().__init__(program, boundary, use)
        self._dataset = dataset

    @property
    def is_presumed(self) -> bool:
        return True

    def at(self, path: str) -> Values:
        made = Trail(Hop.MADE, self.site, self.frame, None) if self._dataset.call else None
        return {self._dataset: made} if path == "dataset" else {MISSING: None}

    @functools.cached_property
    def results(self) -> list[Payload]:
        return []

    @functools.cached_property
    def entries(self) -> list[Frame]:
        flow = self.program.flow
        call = self.use.call._replace(arguments=flow.frames.by_user(self.site).arguments, by=Caller.WORKER)
        names = [name for name in ("__getitem__", "__iter__") if flow.classes.find(self._dataset.cls, name)]
        return [
            frame for name in names for frame in flow.calls.frames_of(flow.attributes.of(self._dataset, name), call)
        ]

    @functools.cached_property
    def may_have_workers(self) -> bool:
        return True

    def counts(self, world: World, decided: Decided = frozenset()) -> list[int]:
        return [1, 64]

    def is_possible(self, world: World, decided: Decided) -> bool:
        return True

    @functools.cached_property
    def settings(self) -> list[Setting]:
        worlds = self.program.starting.worlds(self)
        return [setting for setting in self.program.loader_settings if setting.world in worlds]

    @functools.cached_property
    def start_sites(self) -> list[Node]:
        return []


def _keys_read(mapping: Node, values: Values) -> Iterator[str]:
    """The keys and attributes under which an expression's value was found."""
    hops = [hop for trail in values.values() if trail for hop in trail.hops()]
    passed = [hop.node for hop in hops if hop.hop is Hop.PASSED]
    for read in (mapping, *passed, *(hop.node.assigned for hop in hops if hop.hop in (Hop.BOUND, Hop.STORED))):
        if read.op is Op.ATTR:
            yield read.text
        elif read.op is Op.ITEM and read.key.op is Op.CONST:
            yield str(read.key.value)


def _spellings(trail: Trail | None) -> Iterator[str]:
    """The names and attributes that have held the value."""
    for hop in trail.hops() if trail else ():
        if hop.hop in (Hop.BOUND, Hop.PASSED, Hop.STORED):
            source = hop.node if hop.hop is Hop.PASSED else hop.node.assigned
            yield from (hop.node.dotted, source.dotted)
            is_followed = hop.earlier is not None and hop.earlier.hop in (Hop.STORED, Hop.PUT, Hop.RETURNED)
            if source.op in (Op.ATTR, Op.ITEM, Op.CALL) and not is_followed:
                return  # the rest is the trail of the object that it was read from

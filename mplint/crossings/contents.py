"""The pickle walk: everything that is serialized along with what a crossing sends."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from mplint.crossings.hooks import attached
from mplint.crossings.paths import way_up
from mplint.crossings.sent import Edge, Sent
from mplint.crossings.state import pickled_state
from mplint.flow.arguments import removed_keys
from mplint.flow.classes import COMPUTED_NAME
from mplint.flow.containers import MAPPINGS
from mplint.flow.uses import calls_of
from mplint.flow.values import (
    Bound,
    Constant,
    Container,
    Frame,
    Function,
    Gap,
    Hop,
    Instance,
    Object,
    Partial,
    Tensor,
    Term,
    Value,
    Values,
    creation,
    through,
)
from mplint.ir.facts import Op
from mplint.models.paths import Use

if TYPE_CHECKING:
    from mplint.crossings.crossing import Crossing, Payload
    from mplint.crossings.program import Program

MAX_OBJECTS = 300
MAX_NESTING = 10
_THOROUGH_NESTING = 3
_MAX_ALIKE = 3
#: Frames that a walk may read for thorough answers. It goes on with glances to three times that.
_MAX_READ = 600
_BY_VALUE = ("dill", "cloudpickle")
_WalkKey = tuple[tuple[Value, ...], str]


class Contents:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._flow = program.flow
        self._edges: dict[tuple[Value, str, bool], tuple[list[Edge], set[object]]] = {}
        self._graphs: dict[_WalkKey, dict[Value, list[Edge]]] = {}
        self._cut_short: set[_WalkKey] = set()

    def find(
        self, crossing: Crossing, wanted: Callable[[Value], object], payloads: Iterable[Payload]
    ) -> Iterator[Sent]:
        for payload in payloads:
            graph = self.graph(payload.values, crossing.serializer)
            for value in filter(wanted, graph):
                start = Sent(crossing, payload, (), crossing.pickled_in(payload))
                if start.settings and (sent := way_up(self._program, graph, start, value, {value})):
                    yield sent

    def graph(self, roots: Values, serializer: str) -> dict[Value, list[Edge]]:
        """Everything that these values hold, each with the edges that lead to it."""
        key = _walk_key(roots, serializer)
        if key not in self._graphs:
            graph = self._graphs[key] = {value: [] for value in key[0]}
            level = list(graph)
            alike: Counter[object] = Counter()
            read, spent = set[object](), 0
            for depth in range(MAX_NESTING):
                holders, level = level, []
                for holder in holders:
                    made = creation(holder)
                    alike[place := (type(holder), made.site) if made else holder] += 1
                    if depth and (len(graph) >= MAX_OBJECTS or spent > 3 * _MAX_READ):
                        self._cut_short.add(key)
                    elif not depth or alike[place] <= _MAX_ALIKE:
                        is_thorough = depth < _THOROUGH_NESTING and spent < _MAX_READ
                        edges, reads = self._edges_of(holder, serializer, is_thorough)
                        spent += min(len(reads - read), _MAX_READ // 2)  # one object must not starve the others
                        read |= reads
                        for edge in edges:
                            level += [] if edge.value in graph else [edge.value]
                            graph.setdefault(edge.value, []).append(edge)
            self._cut_short.update([key] if level else ())
        return self._graphs[key]

    def was_cut_short(self, crossing: Crossing) -> bool:
        keys = (_walk_key(payload.values, crossing.serializer) for payload in crossing.payloads)
        return not self._cut_short.isdisjoint(keys)

    def datasets_in(self, loader: Crossing) -> list[Instance]:
        return [value for value in self.graph(loader.datasets, "pickle") if isinstance(value, Instance)]

    def _edges_of(self, holder: Value, serializer: str, is_thorough: bool) -> tuple[list[Edge], set[object]]:
        """With what the solver has read for them. Once that is much, it only glances at the rest."""
        key, solver = (holder, serializer if isinstance(holder, Function) else "", is_thorough), self._flow.solver
        if key not in self._edges:
            edges: list[Edge] = []
            held = self._held(holder, serializer)
            with solver.counting() as read:
                while True:
                    with solver.thorough() if is_thorough and len(read) < _MAX_READ else solver.glancing():
                        label, values = next(held, ("", None))
                    if values is None:
                        break
                    edges += (Edge(holder, label, *pair) for pair in values.items() if not _is_inert(pair[0]))
            self._edges[key] = edges, read
        return self._edges[key]

    def _held(self, holder: Value, serializer: str) -> Iterator[tuple[str, Values]]:
        flow = self._flow
        if isinstance(holder, Bound):
            yield ".__self__", {holder.receiver: None}
        elif isinstance(holder, Partial):
            for index, argument in enumerate(holder.call.arguments):
                label = ".func" if index == 0 else ".keywords" if argument.keyword.isidentifier() else ".args"
                yield label, through(flow.given(argument), Hop.PASSED, argument.node, argument.frame)
        elif isinstance(holder, Container):
            yield from self._items(holder)
        elif isinstance(holder, Instance | Object):
            yield from self._attributes(holder)
            yield ".weight", self._program.models.tensors.computed_weight(holder)
        elif isinstance(holder, Tensor):
            yield "", self._program.models.tensors.written_into(holder)
        elif isinstance(holder, Function) and serializer in _BY_VALUE:
            is_script = not self._program.is_imported(holder.scope.module)
            with_globals = serializer == "cloudpickle" and (is_script or holder.scope.enclosing_function is not None)
            for name, values in self.captures(holder, with_globals=with_globals).items():
                yield f" -> {name}", values

    def _items(self, holder: Container) -> Iterator[tuple[str, Values]]:
        flow = self._flow
        # Code that assigns `default_factory` does so to freeze the dict before it is sent or saved.
        has_factory = holder.kind == "defaultdict" and not holder.call.site.module.named("default_factory", Op.STORE)
        if holder.kind == "iterator" or has_factory:
            for argument in holder.call.arguments[: 1 if holder.kind == "defaultdict" else None]:
                label = ".default_factory" if holder.kind == "defaultdict" else ""
                # An iterator over a dict's view pickles, though the view does not.
                kept = {value: trail for value, trail in flow.given(argument).items() if not _is_view(value)}
                yield label, through(kept, Hop.PASSED, argument.node, argument.frame)
        if holder.kind == "defaultdict" and holder.call.arguments:
            yield "[i]", flow.calls.apply_each(flow.given(holder.call.arguments[0]), holder.call._replace(arguments=()))
        if holder.kind in ("list", "tuple", "set", "deque", *MAPPINGS):
            removed = {key for user in holder.call.site.users if user.op is Op.BIND for key in removed_keys(user)}
            slots = flow.containers.slots(holder)
            keys = dict.fromkeys(slot.key for slot in slots if holder.kind not in MAPPINGS or slot.key not in removed)
            for key in keys if ... not in keys and not holder.recipe.endswith(("rest", "row", "vars")) else [...]:
                yield "[i]" if key is ... else f"[{key!r}]", flow.containers.item(holder, key)

    def _attributes(self, holder: Instance | Object) -> Iterator[tuple[str, Values]]:
        flow, objects = self._flow, self._program.objects
        model = objects.model(holder)
        dropped: frozenset[object] = frozenset()
        if isinstance(holder, Instance):
            state = pickled_state(flow, holder, base_picks_state=objects.has(holder, "picks state"))
            if not state.has_attributes:
                yield ".__getstate__()", state.explicit or {}
                return
            dropped = state.dropped
        elif "holds source" in model.tags and holder.source is not None:
            yield "", {holder.source: None}
        names = flow.attributes.names(holder) if isinstance(holder, Instance) or "record" in model.tags else []
        if isinstance(holder, Object) and {"namespace", "record"} <= set(model.tags):
            given = [argument.keyword for argument in holder.call.arguments]
            if all(keyword.isidentifier() for keyword in given):
                yield from ((f".{name}", flow.attributes.of(holder, name)) for name in dict.fromkeys([*given, *names]))
                return
        for path in model.keeps:
            if path.removesuffix("[]") not in dropped:
                for call in objects.constructions(holder):
                    yield f".{path.replace('[]', '[i]')}".replace("....", "[i]"), Use(objects, call, holder).at(path)
        for name in names:
            if name not in dropped and not (dropped and name == COMPUTED_NAME):
                yield f".{name}", flow.attributes.stored(holder, name)
        yield from self._registered(holder)
        yield from attached(self._program, holder) if "trainer" not in dropped else ()

    def _registered(self, holder: Instance | Object) -> Iterator[tuple[str, Values]]:
        """What a library's method, such as `register_forward_hook`, has made the object keep."""
        flow, model = self._flow, self._program.objects.model(holder)
        is_module = "module" in model.tags
        methods = self._program.names("module-hooks") if is_module else model.stores
        if holder.call is None or not any(map(flow.code.index.files, methods)):
            return
        uses = list(flow.uses.of(holder.call.site, 1))
        if model.gives.get("[name]") == "self":  # a split of a dataset stands for the dataset
            reads = [read for method in sorted(methods) for read in holder.call.site.module.named(method, Op.ATTR)]
            uses += [(read.base, read) for read in reads if read.base.op is Op.ITEM]
        for receiver, read in uses:
            for call in calls_of(read) if read.text in methods else ():
                frame = flow.classes.frame_near(call.scope, holder.call.frame)
                is_removable = is_module and call.users  # the handle is kept in order to remove the hook
                if call.arguments and not is_removable and holder in flow.values(receiver, frame):
                    yield f".{read.text}(...)", through(flow.values(call.arguments[0], frame), Hop.PUT, call, frame)

    def captures(self, function: Function, *, with_globals: bool = False) -> dict[str, Values]:
        """The variables that a function takes from the functions around it."""
        scope, flow = function.scope, self._flow
        frame: Frame = flow.frames.make(scope, None, function.closure, None)
        found: dict[str, Values] = {}
        for inner in scope.walk():
            for read in inner.nodes(Op.NAME):
                is_outer = any(part.scope.is_function and not part.scope.is_within(scope) for part in read.parts)
                if read.text not in found and (is_outer or (with_globals and not read.parts)):
                    values = flow.values(read, flow.classes.frame_near(inner, frame))
                    found[read.text] = {v: trail for v, trail in values.items() if not self._program.is_import(v)}
        return found


def _walk_key(roots: Values, serializer: str) -> _WalkKey:
    return tuple(value for value in roots if not _is_inert(value)), serializer


def _is_inert(value: Value) -> bool:
    return isinstance(value, Gap | Constant | Term)


def _is_view(value: Value) -> bool:
    if isinstance(value, Container):
        return value.kind.startswith("dict_")
    return isinstance(value, Object) and value.type == "dict view"

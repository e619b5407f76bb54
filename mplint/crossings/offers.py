"""What a library hands its users for their workers. Its faults are its own, though it holds no boundary."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mplint.crossings.crossing import Crossing, Payload, PresumedCrossing
from mplint.crossings.runs import is_test
from mplint.crossings.sent import Sent
from mplint.execution.climbing import calls_into
from mplint.execution.worlds import Setting
from mplint.flow.classes import self_class
from mplint.flow.values import MISSING, Call, Caller, Class, Container, Frame, Instance, Object, Trail, Values, add
from mplint.ir.facts import Node, Op, Scope
from mplint.models.paths import Use

if TYPE_CHECKING:
    from mplint.crossings.program import Program

_LOADER = "torch.utils.data.DataLoader"
#: By the tag of a library's class, the place in a loader that it is made for.
_PLACES = {"transform": "dataset.transform", "collator": "collate_fn"}
#: Private helpers between a public function and the one that builds a pipeline.
_MAX_HELPERS = 2
_SAME_RESULT = (Op.NAME, Op.BIND, Op.DISPLAY, Op.MERGE)


class _Offered(PresumedCrossing):
    @functools.cached_property
    def settings(self) -> list[Setting]:
        """The loaders are the users', so the package's own say nothing about them."""
        return [Setting(world, world.default_method) for world in self.program.worlds]


class Offer(_Offered):
    """Values that are made to be given to a loader, in a place such as `dataset.transform`."""

    def __init__(self, program: Program, site: Node, place: str, values: Values) -> None:
        call = Call(site, program.flow.frames.open(site.scope), (), Caller.USER)
        Crossing.__init__(self, program, program.models.registry.for_call(_LOADER)[0], Use(program.objects, call, None))
        self._payload = Payload(place, values, always=False)

    def at(self, path: str) -> Values:
        return {MISSING: None}

    @functools.cached_property
    def payloads(self) -> list[Payload]:
        return [self._payload]

    @functools.cached_property
    def entries(self) -> list[Frame]:
        return []


class OfferedReader(_Offered):
    """A sequence that reads its items from a file. Forked workers inherit it, whatever pickle would make of it."""

    @functools.cached_property
    def payloads(self) -> list[Payload]:
        return []

    @functools.cached_property
    def datasets(self) -> Values:
        attributes, reader = self.program.flow.attributes, self._dataset
        found: Values = {reader: None}
        for name in attributes.names(reader):
            add(found, attributes.stored(reader, name))
        return found


def is_foreign(sent: Sent) -> bool:
    """An offer answers for what its own modules make, not for what a caller or a general helper may supply."""
    if not isinstance(sent.crossing, Offer):
        return False
    top, ancestors = sent.edges[0].value, sent.crossing.program.flow.classes.ancestors
    modules = {sent.crossing.site.module, *(hop.node.module for hop in _hops(sent.edges[0].trail))}
    modules.update(cls.scope.module for cls in (ancestors(top.cls) if isinstance(top, Instance) else ()))
    return any(hop.node.module not in modules for hop in _hops(sent.trail))


def _hops(trail: Trail | None) -> Iterator[Trail]:
    return trail.hops() if trail else iter(())


def offers(program: Program, loaders: list[Crossing]) -> list[Crossing]:
    if not program.code.modules.is_installable:
        return []
    classes = {**_families(program, loaders), **_subclasses(program)}
    found: list[Crossing] = [
        Offer(
            program,
            cls.scope.definition,
            place,
            {Instance(cls, program.flow.frames.by_user(cls.scope.definition)): None},
        )
        for cls, place in classes.items()
        if is_public(program, cls.scope)
    ]
    return [*found, *_pipelines(program), *_readers(program)]


def is_public(program: Program, scope: Scope) -> bool:
    """Whether users of the package are meant to import this class or function, or call this method."""
    code, path = program.code, scope.module.path
    if not code.modules.is_installable or scope.name.startswith(("_", "<")) or scope.enclosing_function:
        return False
    package = code.modules.top_package(path)
    if package is None or path in code.project.installed:
        return False
    return not is_test(program, scope.module) and (scope.owner is None or is_public(program, scope.owner))


def _subclasses(program: Program) -> dict[Class, str]:
    """The transforms and collators that say what they are by their base class."""
    return {
        cls: _PLACES[tag]
        for tag in ("transform", "collator")
        for model in program.models.registry.objects
        for name in (model.names if tag in model.tags else ())
        for cls in program.references.subclasses(name)
    }


def _families(program: Program, loaders: list[Crossing]) -> dict[Class, str]:
    """The kin of each callable object that a dataset is seen to hold: the package's own kinds of transform."""
    classes = program.flow.classes
    bases: dict[Scope, None] = {}
    for loader in loaders:
        for held in program.contents.graph(loader.datasets, "pickle"):
            if isinstance(held, Instance) and not program.objects.types(held):
                callables = [cls.scope for cls in classes.ancestors(held.cls) if "__call__" in cls.scope.names]
                bases.update(dict.fromkeys(callables[-1:]))
    return {cls: _PLACES["transform"] for base in bases for cls in classes.descendants(base)}


def _pipelines(program: Program) -> Iterator[Offer]:
    """Each library's `Compose` that a public function returns, or that a public class does no more than apply."""
    flow = program.flow
    names = [name for model in program.models.registry.objects if "pipeline" in model.tags for name in model.names]
    builders = dict.fromkeys((call.scope for call in program.references.calls(names) if call.scope.is_function), 0)
    pending = list(builders)
    for scope in pending:
        if scope.owner and scope.name == "__init__":
            if is_public(program, scope.owner) and (applied := _applied(program, scope.owner)):
                yield Offer(program, scope.owner.definition, _PLACES["transform"], applied)
        elif _is_for_own_use(scope) or not (built := _returned(program, scope)):
            continue
        elif is_public(program, scope):
            yield Offer(program, scope.definition, _PLACES["transform"], built)
        elif builders[scope] < _MAX_HELPERS:
            for call in calls_into(program.flow, flow.frames.open(scope)):
                if call.site.scope.is_function and call.site.scope not in builders:
                    builders[call.site.scope] = builders[scope] + 1
                    pending.append(call.site.scope)


def _is_for_own_use(method: Scope) -> bool:
    """Whether its class calls it, as a predictor builds the transform that it applies."""
    reads = method.module.named(method.name, Op.ATTR) if method.owner else ()
    return any(self_class(read.base) is method.owner for read in reads)


def _applied(program: Program, cls: Scope) -> Values:
    """The pipelines whose results are what calling an instance returns."""
    flow, owner = program.flow, Class(cls, None)
    method = flow.classes.method(owner, "__call__") or flow.classes.method(owner, "forward")
    if method is None or any(flow.classes.find(owner, name) for name in ("__getstate__", "__reduce__")):
        return {}
    frame = flow.classes.frame_on(method, Instance(owner, flow.frames.by_user(cls.definition)))
    results = [node.operand for node in method.nodes(Op.RETURN)]
    for node in results:
        results += [part for part in node.parts if part not in results] if node.op in _SAME_RESULT else []
    found: Values = {}
    with flow.solver.glancing():
        for call in (node for node in results if node.op is Op.CALL):
            add(found, _only_pipelines(program, flow.values(call.callee, frame)))
    return found


def _returned(program: Program, function: Scope) -> Values:
    flow = program.flow
    frame = flow.frames.make(function, flow.frames.by_user(function.definition), None, None)
    with flow.solver.glancing():
        values = dict(flow.calls.returned(frame))
        for value in list(values):
            if isinstance(value, Container) and value.kind in ("tuple", "dict"):
                add(values, flow.containers.item(value, ...))
    return _only_pipelines(program, values)


def _only_pipelines(program: Program, values: Values) -> Values:
    return {v: trail for v, trail in values.items() if isinstance(v, Object) and program.objects.has(v, "pipeline")}


def _readers(program: Program) -> Iterator[OfferedReader]:
    """Sequences that seek in a file, if the package works with loaders or the class provides for being pickled."""
    code, classes = program.code, program.flow.classes
    has_loaders = bool(program.references.files(_LOADER, annotations=True))
    boundary = program.models.registry.for_call(_LOADER)[0]
    paths = [path for path in code.index.files("seek") if code.index.mentions(path, "__getitem__")]
    paths = [path for path in paths if has_loaders or code.index.mentions(path, "__getstate__")]
    for module in code.each(paths):
        seekers = (self_class(_root(read)) for read in module.named("seek", Op.ATTR))
        for cls in (Class(scope, None) for scope in dict.fromkeys(seekers) if scope and is_public(program, scope)):
            reader = Instance(cls, None)
            wanted = ("__getitem__", "__len__", *(() if has_loaders else ("__getstate__",)))
            if all(classes.find(cls, name) for name in wanted) and not program.objects.has(reader, "dataset"):
                call = program.flow.frames.by_user(cls.scope.definition)._replace(arguments=())
                yield OfferedReader(program, boundary, Use(program.objects, call, None), reader)


def _root(read: Node) -> Node:
    """What a chain such as `self.files[i].seek` starts from, also through a local variable."""
    while read.op in (Op.ATTR, Op.ITEM, Op.BIND) or (read.op is Op.NAME and read.parts and not self_class(read)):
        read = read.base
    return read

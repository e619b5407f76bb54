"""Finds the project's crossings, and the places where their processes start."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mplint.crossings.crossing import Crossing, PresumedCrossing
from mplint.crossings.runs import is_test
from mplint.flow.callers import depends_on_parameter
from mplint.flow.classes import self_parameter
from mplint.flow.uses import NEAR, calls_of
from mplint.flow.values import (
    UNKNOWN,
    Bound,
    Call,
    Caller,
    Class,
    Constant,
    External,
    Frame,
    Function,
    Instance,
    Member,
    Object,
    Trail,
    Value,
    Values,
    add,
    known,
)
from mplint.ir.facts import Node, Op
from mplint.map.summary import Mark
from mplint.models.library import ASSIGNMENTS
from mplint.models.paths import Use

if TYPE_CHECKING:
    from mplint.crossings.program import Program

_LOADER = "torch.utils.data.DataLoader"
_FEW_CONTEXTS = 4
_DATASETS = ("torch.utils.data.Dataset", "torch.utils.data.IterableDataset")


class Discovery:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._flow = program.flow
        self._registry = program.models.registry
        self._at: dict[tuple[Node, Frame], list[Crossing]] = {}

    def prefetch(self) -> None:
        references = self._program.references
        self._flow.code.expect((path for name in self._names() for path in references.files(name)), lowered=True)

    def _names(self) -> list[str]:
        """Everything whose call is a boundary, or makes an object that has one as a method."""
        registry = self._registry
        wanted = [b for b in registry.boundaries if not b.keyword or self._flow.code.index.files(b.keyword)]
        named = [n for b in wanted for n in b.of or b.call if not n.startswith("*")]
        return list(
            dict.fromkeys([*named, *(n for model in registry.objects if model.like in named for n in model.names)])
        )

    def crossings(self) -> list[Crossing]:
        sites: dict[Node, None] = {}
        unmade: list[Crossing] = []
        for name in self._names():
            origins, classes = self._origins(name)
            sites.update((origin, None) for origin in origins if origin.op is Op.CALL)
            for cls in classes:
                origins += [
                    read for method in self._flow.classes.methods(cls.scope) if (read := self_parameter(method))
                ]
                if not self._flow.callers.instances(cls.scope):
                    unmade += self.of_subject(Instance(cls, None))
            sites.update(dict.fromkeys(self._method_calls(name, origins)))
        sites.update(dict.fromkeys(self._calls_by_name()))
        found = [crossing for site in sorted(sites, key=lambda node: node.place) for crossing in self._by_caller(site)]
        return list(dict.fromkeys([*found, *unmade]))

    def _by_caller(self, site: Node) -> list[Crossing]:
        """The site's crossings, one for each way to it unless there are many that all behave alike."""
        merged = self.at(site, self._flow.frames.open(site.scope))
        if not any(crossing.may_have_workers or crossing.boundary.iterates for crossing in merged):
            return merged
        frames = self._flow.callers.contexts(site.scope)
        if len(frames) > _FEW_CONTEXTS and self._is_uniform(site, merged):
            return merged
        return [crossing for frame in frames for crossing in self.at(site, frame)]

    def _is_uniform(self, site: Node, merged: list[Crossing]) -> bool:
        """Whether no caller can turn the workers off, or choose how they start."""
        callees = self._flow.values(site.callee)
        kinds = {tuple(self._program.objects.types(c.owner)) if isinstance(c, Member) else c for c in known(callees)}
        tests = [guard for guard in site.guards() if guard.op in (Op.WHEN, Op.UNLESS)]
        if len(kinds) > 1 or any(map(self._is_switch, tests)):
            return False
        return not any(
            crossing.is_given(crossing.boundary.context)
            or any(isinstance(count, Constant) and not count.value for count in crossing.count_values)
            for crossing in merged
        )

    def _is_switch(self, node: Node, depth: int = 3) -> bool:
        """Whether a test reads a parameter, or an attribute of one, that some caller sets to a constant."""
        if node.op in (Op.NAME, Op.ATTR):
            with self._flow.solver.glancing():
                return depends_on_parameter(node) and any(isinstance(v, Constant) for v in self._flow.values(node))
        return depth > 0 and any(self._is_switch(part, depth - 1) for part in node.parts)

    def _origins(self, name: str) -> tuple[list[Node], list[Class]]:
        """Where objects of this type come from, and the project's subclasses of it."""
        flow = self._flow
        has_methods = any(name in boundary.of for boundary in self._registry.boundaries)
        origins: list[Node] = []
        classes: dict[Class, None] = {}
        for holder, user in self._program.references.users(name, annotations=has_methods):
            if user.op is Op.CLASS and user.body is not None:
                classes.update({Class(user.body, None): None, **flow.classes.descendants(user.body)})
            elif (user.op is Op.CALL and user.callee is holder) or (user.op is Op.PARAM and has_methods):
                origins.append(user)
        made = [instance.call for cls in classes for instance in flow.callers.instances(cls.scope)]
        return [*origins, *(call.site for call in made if call)], list(classes)

    def _method_calls(self, name: str, origins: list[Node]) -> Iterator[Node]:
        registry, uses = self._registry, self._flow.uses
        model = registry.object(name)
        gives = model.gives if model else {}
        kinds = {*registry.spellings(name), *gives.values()}
        for other in model.becomes if model else ():
            yield from self._method_calls(other, origins)
        methods = {method for boundary in registry.boundaries if kinds & set(boundary.of) for method in boundary.call}
        for origin in origins if methods else ():
            for holder, user in uses.of(origin):
                special = "__call__" if user.op is Op.CALL else ASSIGNMENTS.get(user.op)
                if special in methods and user.parts[0] is holder:
                    yield user
                elif user.op is Op.ATTR:
                    yield from (calls_of(user) or uses.calls_with(user)) if user.text in methods else ()
                    if gives.get(user.text, "self") != "self":
                        yield from self._method_calls(gives[user.text], calls_of(user))

    def _calls_by_name(self) -> Iterator[Node]:
        for boundary in self._registry.boundaries:
            for method in (name[2:] for name in boundary.call if name.startswith("*.")):
                if boundary.package and self._flow.code.modules.is_own_package(boundary.package):
                    continue
                marks = [Mark.KEYWORD] if boundary.keyword else []
                yield from self._program.references.methods(
                    boundary.keyword or boundary.package or method, marks, method
                )

    def at(self, site: Node, frame: Frame) -> list[Crossing]:
        """The crossings that this call is."""
        if (site, frame) not in self._at:
            # Where a keyword identifies the boundary, the receiver hardly matters.
            by_name = any(
                b.keyword in site.keywords for b in self._registry.for_call(f"*.{site.callee.text}") if b.keyword
            )
            with self._flow.solver.glancing() if by_name else contextlib.nullcontext():
                self._at[site, frame] = list(self._crossings_at(self._flow.frames.call(site, frame)))
        return self._at[site, frame]

    def _crossings_at(self, call: Call) -> Iterator[Crossing]:
        flow, models = self._flow, self._program.models
        for callee, trail in flow.values(call.site.callee, call.frame).items():
            for target, full_call in flow.calls.unwrap(callee, call):
                if isinstance(target, Class):
                    yield from self.of_subject(Instance(target, flow.frames.finite(full_call)))
                elif not (isinstance(target, Member) and target.name == "__init__"):
                    for boundary, use in models.uses(target, flow.frames.finite(full_call)):
                        if boundary not in self._registry.callbacks:
                            yield Crossing(self._program, boundary, use, trail)
        yield from (Crossing(self._program, boundary, use) for boundary, use in models.uses_by_name(call))

    def of_subject(self, subject: Value, trail: Trail | None = None) -> list[Crossing]:
        """The crossings of an object that is itself a boundary, such as a loader or a process."""
        if not isinstance(subject, Object | Instance):
            return []
        objects = self._program.objects
        boundaries = [b for kind in objects.types(subject)[:1] for b in self._registry.for_call(kind)]
        boundaries = [boundary for boundary in boundaries if boundary not in self._registry.callbacks]
        calls = [subject.call] if subject.call else list(objects.constructions(subject)) if boundaries else []
        uses = [(b, Use(objects, call, subject, b.params, b.defaults)) for call in calls[:1] for b in boundaries]
        return [Crossing(self._program, boundary, use, trail) for boundary, use in uses]

    def start_sites(self, crossing: Crossing) -> list[Node]:
        starts, subject, flow = crossing.boundary.starts, crossing.use.subject, self._flow
        if "call" in starts or crossing.boundary.of:
            return [crossing.site] if "call" in starts else []
        origins = [crossing.site]
        if isinstance(subject, Instance):
            methods = [m for cls in flow.classes.ancestors(subject.cls) for m in flow.classes.methods(cls.scope)]
            origins += filter(None, map(self_parameter, methods))
        found: dict[Node, None] = {}
        for holder, user in (pair for origin in origins if starts for pair in flow.uses.of(origin)):
            if user.op is Op.ATTR and user.text in starts:
                found.update(dict.fromkeys(calls_of(user)))
            elif "iter" in starts and self.iterated_by(user, holder):
                found[user] = None
        return [site for site in found if self._may_start(site, crossing)]

    def _may_start(self, site: Node, crossing: Crossing) -> bool:
        frame = self._flow.classes.frame_near(site.scope, crossing.frame)
        return any(other.site is crossing.site for other in self.started_at(site, frame))

    def iterated_by(self, user: Node, holder: Node) -> bool:
        if user.op is Op.ELEMENT:
            return user.value is None  # `a, b = build()` unpacks the tuple that it may also give
        names = self._registry.names("iterates")
        return user.op is Op.CALL and holder in user.arguments and self._program.is_call_of(user, None, *names)

    def started_at(self, site: Node, frame: Frame) -> list[Crossing]:
        """The crossings whose processes this call or loop starts."""
        flow = self._flow
        found = self.at(site, frame) if site.op is Op.CALL else []
        loaders: Values = {}
        for crossing in found:
            for path in crossing.boundary.iterates:
                add(loaders, self._with_items(crossing.at(path), site, frame))
        found = [crossing for crossing in found if "call" in crossing.boundary.starts]
        for part in site.parts:
            if self.iterated_by(site, part):
                add(loaders, self._unwrapped(flow.values(part, frame)))
        started = [("iter", loader, trail) for loader, trail in loaders.items()]
        if site.op is Op.CALL and site.callee.op is Op.ATTR:
            methods = flow.values(site.callee, frame).items()
            started += [(method.name, method.owner, trail) for method, trail in methods if isinstance(method, Member)]
        for how, subject, trail in started:
            found += [crossing for crossing in self.of_subject(subject, trail) if how in crossing.boundary.starts]
        return found

    def _with_items(self, values: Values, site: Node, frame: Frame) -> Values:
        listed: Values = {value: trail for value, trail in values.items() if not isinstance(value, Object | Instance)}
        return add(dict(values), self._flow.containers.items_of(listed, site, frame))

    def _unwrapped(self, iterables: Values, depth: int = 0) -> Values:
        """The iterables, and those that they wrap, as a progress bar does."""
        found = dict(iterables)
        for iterable in iterables if depth < NEAR else ():
            for inner in self._program.models.kept(iterable):
                add(found, self._unwrapped(self._flow.given(inner), depth + 1))
        return found

    def presumed(self, real: list[Crossing]) -> list[Crossing]:
        """A crossing for each dataset that none of the real loaders is seen to get."""
        program, flow = self._program, self._flow
        classes = list(dict.fromkeys(cls for name in _DATASETS for cls in program.references.subclasses(name)))
        loaders = [crossing for crossing in real if crossing.boundary.datasets]
        if not classes or (
            loaders and not flow.code.modules.is_installable and not any(c.may_have_workers for c in loaders)
        ):
            return []
        seen = {
            (v.cls.scope, v.call and v.call.site) for loader in loaders for v in program.contents.datasets_in(loader)
        }
        # In an application whose loaders are all understood, the loaders that a class reaches speak for it.
        may_be_loaded_unseen = any(UNKNOWN in c.datasets for c in loaders if c.may_have_workers)
        is_open = flow.code.modules.is_installable or may_be_loaded_unseen
        loaded = set() if is_open else {scope for scope, _ in seen}
        loaded -= {v.cls.scope for c in loaders if c.may_have_workers for v in program.contents.datasets_in(c)}
        boundary = self._registry.for_call(_LOADER)[0]
        found: list[Crossing] = []
        for cls in (cls for cls in classes if cls.scope not in loaded):
            made = [] if is_test(program, cls.scope.module) else flow.callers.instances(cls.scope)
            instances = [each for each in made if each.call and not is_test(program, each.call.site.module)]
            for dataset in instances or ([Instance(cls, None)] if self._is_usable(cls) else []):
                call = dataset.call or flow.frames.by_user(cls.scope.definition)
                is_helper = call.site.scope.name in ("__getitem__", "__iter__")  # of another dataset, in its worker
                if is_helper or (cls.scope, dataset.call and call.site) in seen:
                    continue
                if (may_be_loaded_unseen and not dataset.call) or not self._is_only_indexed(dataset):
                    use = Use(program.objects, call._replace(arguments=(), by=Caller.USER), None)
                    found.append(PresumedCrossing(program, boundary, use, dataset))
        return found

    def _is_only_indexed(self, dataset: Instance) -> bool:
        """Whether an application takes the items itself, and hands the dataset to nothing that could load it."""
        flow = self._flow
        if self._program.is_library(dataset.cls.scope.module):
            return False
        sites = [dataset.call.site] if dataset.call else self._built_by_registry(dataset.cls)
        uses = [use for site in sites for use in flow.uses.of(site)]
        plain = self._program.names("only-iterate-packages") | self._program.names("plain-data-packages")
        for holder, user in uses:
            if user.op is Op.CALL and user.callee is not holder:
                callees = flow.values(user.callee)
                is_plain = all(isinstance(v, External) and v.name.partition(".")[0] in plain for v in callees)
                if not is_plain and not all(isinstance(v, Function | Bound) for v in callees):
                    return False
        return any(user.op in (Op.ITEM, Op.ELEMENT) for _, user in uses)

    def is_confined(self, made: Node) -> bool:
        """Whether a script or function keeps the new object in a variable, and never hands it on."""
        if made.op is not Op.CALL or len(made.users) != 1 or (binding := made.users[0]).op is not Op.BIND:
            return False
        is_exported = not made.scope.is_function and not self._program.order.under_main_guard(made)
        is_shared = binding.value or (is_exported and self._program.is_imported(made.module))
        reads = binding.module.named(binding.text, Op.NAME)
        users = [(read, user) for read in reads for user in read.users if read.scope.is_within(made.scope)]
        return not is_shared and all(
            (user.op in (Op.ATTR, Op.ITEM, Op.ELEMENT, Op.LOOP) and user.parts[0] is read)
            or (user.op is Op.CALL and user.callee.text == "len")
            for read, user in users
        )

    def _built_by_registry(self, cls: Class) -> list[Node]:
        """For a class under `@SETS.register()`, each `SETS.build(...)` and `SETS.get(...)(...)`."""
        code, sites = self._flow.code, []
        for decorator in (call.callee for call in cls.scope.decorators):
            method = decorator.callee if decorator.op is Op.CALL else decorator
            name = method.base.imported_as if method.op is Op.ATTR else ""
            for module in code.each(code.index.files(name) if name else ()):
                reads = (*module.named(name, Op.NAME), *module.named(name, Op.ATTR))
                others = (user for read in reads for user in read.users if user.op is Op.ATTR)
                calls = (call for user in others if user.text != method.text for call in calls_of(user))
                sites += [site for call in calls for site in calls_of(call) or [call]]
        return sites

    def _is_usable(self, cls: Class) -> bool:
        """Whether a user could make an instance of exactly this class."""
        scope, classes = cls.scope, self._flow.classes
        if scope.name.startswith("_") or scope.enclosing_function or is_test(self._program, scope.module):
            return False
        gives_items = any(classes.find(cls, name) for name in ("__getitem__", "__iter__"))
        return gives_items or not classes.descendants(scope)

"""What a rule sees: the project's crossings, and questions about them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from mplint.crossings.contents import Contents
from mplint.crossings.crossing import Crossing
from mplint.crossings.culprits import worth_reporting
from mplint.crossings.discovery import Discovery
from mplint.crossings.offers import is_foreign, offers
from mplint.crossings.order import Order
from mplint.crossings.pickling import BY_NAME, Fault, Misnamed, Pickling
from mplint.crossings.references import References
from mplint.crossings.sent import Sent
from mplint.crossings.starting import Starting
from mplint.crossings.traces import Traces
from mplint.execution.conditions import Conditions
from mplint.execution.running import Running
from mplint.execution.worlds import FORK, REIMPORTING, Setting, under, worlds_of
from mplint.flow.engine import Flow
from mplint.flow.values import External, Frame, Function, Instance, ModuleValue, Value
from mplint.ir.codebase import Codebase
from mplint.ir.facts import Module, Node, Op, Scope
from mplint.models.library import Models
from mplint.models.registry import Registry

T = TypeVar("T")
#: One of these is in a file that imports a module.
_IMPORTED = ("{} import", "import {}", "{} as ", ", {}", "    {},", ".{}\r", ".{}\n")
_ONLY_IN_THE_PARENT = (Fault.UNDER_GUARD, Fault.IN_PACKAGE_MAIN, Fault.IN_NOTEBOOK)


class Program:
    def __init__(self, code: Codebase, registry: Registry) -> None:
        self.code = code
        self.targets = code.project.targets
        self.worlds = worlds_of(self.targets)
        self.flow = Flow(code, lambda flow: Models(flow, registry))
        assert isinstance(self.flow.library, Models)
        self.models = self.flow.library
        self.objects = self.models.objects
        self.names = registry.names
        self.conditions = Conditions(self.flow, self.models)
        self.references = References(self.flow, self.models)
        self.discovery = Discovery(self)
        self.order = Order(self)
        self.starting = Starting(self)
        self.multiprocess_starting = Starting(self, is_multiprocess=True)
        self.contents = Contents(self)
        self.pickling = Pickling(self)
        self.traces = Traces(code)
        self._worker_code: dict[tuple[Frame, ...], Running] = {}
        self._imported: dict[Module, bool] = {}

    @functools.cached_property
    def real_crossings(self) -> list[Crossing]:
        """Every use of a boundary, with or without workers."""
        self.discovery.prefetch()
        return self.discovery.crossings()

    @functools.cached_property
    def crossings(self) -> list[Crossing]:
        """Those that may have workers, and then the presumed ones."""
        real = self.real_crossings
        found = [*(crossing for crossing in real if crossing.may_have_workers), *self.discovery.presumed(real)]
        return [*found, *offers(self, [crossing for crossing in found if crossing.boundary.datasets])]

    @functools.cached_property
    def loader_settings(self) -> list[Setting]:
        """How the project's own loaders start their workers; the platforms' defaults if it has none."""
        found: dict[Setting, None] = {}
        defaults = [Setting(world, world.default_method) for world in self.worlds]
        for crossing in self.real_crossings:
            if crossing.boundary.datasets and not all(setting in found for setting in defaults):
                found.update(dict.fromkeys(crossing.settings))
        return list(found) or defaults

    def sent(self, wanted: Callable[[Value], T | None], *serializers: str) -> Iterator[tuple[T, Sent]]:
        """Each value for which `wanted` gives something, and which one of these serializers, or any, gets."""
        for crossing in (each for each in self.crossings if not serializers or each.serializer in serializers):
            every = self.contents.find(crossing, wanted, [*crossing.payloads, *crossing.results])
            for sent in worth_reporting(self.pickling, [sent for sent in every if not is_foreign(sent)]):
                if (found := wanted(sent.value)) is not None:
                    yield found, sent

    def misnamed(self, *faults: Fault) -> Iterator[tuple[Misnamed, Sent]]:
        """Each function or class that pickle has to name, and cannot for one of these reasons."""

        def wanted(value: Value) -> Misnamed | None:
            found = self.pickling.misnamed(value)
            return found if found and found.fault in faults else None

        for found, sent in self.sent(wanted, *BY_NAME):
            if found.fault in _ONLY_IN_THE_PARENT:
                sent = sent.within(lambda setting: setting.method in REIMPORTING)
                if not _is_run_from(sent, found.at.module):
                    continue
            if sent.settings:
                yield found, sent

    def unpicklable_captures(self, value: Value) -> list[str]:
        """The variables that a function captures and that would not pickle either."""
        captures = self.contents.captures(value) if isinstance(value, Function) else {}
        resources = {
            name: map(self.pickling.resource, self.contents.graph(held, "pickle")) for name, held in captures.items()
        }
        return [
            name
            for name, found in resources.items()
            if any(resource and "pickle" in resource.refused_by and resource.kind != "process" for resource in found)
        ]

    def worker_code(self, crossing: Crossing) -> Running:
        key = tuple(crossing.entries)
        if key not in self._worker_code:
            self._worker_code[key] = Running(self.flow, key)
        return self._worker_code[key]

    def with_initializer(self, crossing: Crossing) -> list[Running]:
        """The worker's code: the task's, and that of the pool's initializer."""
        subject = crossing.use.subject
        pools = self.discovery.of_subject(subject) if crossing.boundary.of and subject else []
        return [self.worker_code(each) for each in (crossing, *pools)]

    @functools.cached_property
    def start_sites(self) -> dict[Scope, dict[Node, None]]:
        """By scope, the calls and loops that may start processes."""
        found: dict[Scope, dict[Node, None]] = {}
        for crossing in self.real_crossings:
            own = crossing.start_sites if crossing.may_have_workers else []
            for site in [crossing.site] if crossing.boundary.iterates else own:
                found.setdefault(site.scope, {})[site] = None
        return found

    def starts_in(self, code: Running) -> Iterator[tuple[Node, Frame]]:
        return ((site, frame) for frame in code.frames for site in self.start_sites.get(frame.scope, ()))

    def where_run(self, crossing: Crossing, node: Node, frame: Frame, *methods: str) -> list[Setting]:
        """The settings, among those with these start methods, in which the worker can get to the node."""
        way = [*self.worker_code(crossing).way_to(frame), (node, frame)]
        if any(_is_guessed_recursion(crossing, outer) for _, outer in way[1:]):
            return []
        found = [
            setting
            for setting in (under(crossing.settings, *methods) if methods else crossing.settings)
            if all(self.conditions.allows(*step, crossing.in_worker(setting.world)) for step in way)
        ]
        # A forked worker inherits what the parent has already set up, and does not set it up again.
        is_inherited = under(found, FORK) and any(self.order.is_done_once_by_parent(*step, crossing) for step in way)
        return [setting for setting in found if not (is_inherited and setting.method == FORK)]

    def is_named(self, value: Value, *names: str) -> bool:
        return isinstance(value, External) and value.name in names

    def is_call_of(self, call: Node, frame: Frame | None, *names: str) -> bool:
        callees = self.flow.values(call.callee, frame) if _may_name_a_library(call.callee) else {}
        return any(self.is_named(value, *names) for value in callees)

    def is_import(self, value: Value) -> bool:
        return isinstance(value, ModuleValue | External)

    def asks_for_own_process(self, node: Node) -> bool:
        """Whether a branch around the node asks which process is running."""
        words = {"daemon", *(name.rpartition(".")[2] for name in self.names("process-id") | self.names("worker-info"))}
        return any(mentions(guard, words) for guard in node.guards() if guard.op in (Op.WHEN, Op.UNLESS))

    def is_library(self, module: Module) -> bool:
        """Whether the module is there for other projects to import."""
        modules, has_guard = self.code.modules, self.code.index.mentions(module.path, "__main__")
        return modules.is_installable and modules.top_package(module.path) is not None and not has_guard

    def is_imported_by_workers(self, module: Module) -> bool:
        """A spawned worker imports the main script again, but not a notebook or a package's `__main__.py`."""
        return module.path.suffix != ".ipynb" and module.path.name != "__main__.py"

    def is_imported(self, module: Module) -> bool:
        """Whether another file of the project seems to import this one."""
        if module not in self._imported:
            path = module.path
            stem = path.parent.name if path.stem == "__init__" else path.stem
            users = self.code.index.containing(self.code.index.files(stem), *(sign.format(stem) for sign in _IMPORTED))
            self._imported[module] = any(self.imports(user, module) for user in users if user != path)
        return self._imported[module]

    def imports(self, importer: Path, module: Module) -> bool:
        modules = self.code.modules
        for dotted, name in self.code.map.imports(importer):
            target = modules.resolve(importer, dotted, name)
            targets = [target, modules.child(target, name)] if target else []
            if any(found and modules.file(found) == module.path for found in targets):
                return True
        return False


def _may_name_a_library(node: Node, depth: int = 8) -> bool:
    """A library's function is hardly ever a parameter or a result, and following those is costly."""
    if node.op in (Op.ATTR, Op.BIND, Op.MERGE, Op.CHOOSE, Op.BOOL) or (node.op is Op.NAME and node.parts):
        parts = node.parts[-2:] if node.op is Op.CHOOSE else node.parts[:1] if node.op is Op.ATTR else node.parts
        return depth > 0 and any(_may_name_a_library(part, depth - 1) for part in parts)
    return node.op in (Op.NAME, Op.IMPORT) or (node.op is Op.CALL and node.callee.text in ("import_module", "getattr"))


def _is_run_from(sent: Sent, script: Module) -> bool:
    """What a script defines only exists when it runs, though a registry seems to hand it to every other."""
    hops = (hop for edge in sent.edges if edge.trail for hop in edge.trail.hops())
    if any(hop.node.module is script and hop.node.op not in (Op.CLASS, Op.FUNCTION, Op.BIND) for hop in hops):
        return True
    crossing = sent.crossing
    scopes = (scope for ancestry in crossing.program.order.ancestries(crossing) for scope in ancestry.sites)
    return crossing.is_presumed or any(scope.module is script for scope in scopes)


def _is_guessed_recursion(crossing: Crossing, frame: Frame) -> bool:
    """The worker seems to call the method that started it, but on an object of which only a base class is known."""
    return frame.scope is crossing.site.scope and isinstance(frame.receiver, Instance) and frame.receiver.call is None


def mentions(node: Node, words: set[str], depth: int = 6) -> bool:
    """Whether one of the words is in the expression, or in what its names are bound to."""
    return node.text in words or (depth > 0 and any(mentions(part, words, depth - 1) for part in node.parts))

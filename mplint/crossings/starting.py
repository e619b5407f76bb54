"""Where, and by which start method, a crossing's processes can start."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from mplint.execution.climbing import Climb, Rung, calls_into, open_calls_into
from mplint.execution.conditions import Assumptions
from mplint.execution.worlds import (
    FORK,
    NEW_LINUX,
    OLD_LINUX,
    REIMPORTING,
    SPAWN,
    UNKNOWN_METHOD,
    WINDOWS,
    World,
)
from mplint.flow.values import Call, Caller, Frame
from mplint.ir.facts import Module, Node, Op, Scope

if TYPE_CHECKING:
    from mplint.crossings.crossing import Crossing
    from mplint.crossings.program import Program

_MAX_CALLERS_DEPTH = 8


class Starting:
    def __init__(self, program: Program, *, is_multiprocess: bool = False) -> None:
        #: `multiprocess` has a default of its own, and its own `set_start_method`.
        self._is_multiprocess = is_multiprocess
        self._program = program
        self._flow = program.flow
        self._methods: dict[tuple[Node, Frame, World], list[str]] = {}

    def worlds(self, crossing: Crossing) -> list[World]:
        program = self._program
        worlds = list(program.worlds)
        if crossing.site.module.path.suffix == ".ipynb" and not program.targets.explicit:
            # A notebook is written for one machine, and most of those run Linux.
            platform = program.targets.notebook_platform(crossing.site.module.path)
            usual = OLD_LINUX if OLD_LINUX in worlds else NEW_LINUX
            return [world for world in worlds if (world.platform == platform if platform else world == usual)]
        if not crossing.is_presumed and self._needs_nccl(crossing):
            return [world for world in worlds if world.platform == "linux"]
        return worlds

    @functools.cached_property
    def _nccl_scopes(self) -> set[Scope]:
        """The functions that always set up NCCL, which only Linux has, themselves or through what they call."""
        program = self._program
        calls = program.references.calls(program.names("process-group")) if self._flow.code.index.files("nccl") else []
        backends = [(call, call.keyword("backend") or next(iter(call.positional()), None)) for call in calls]
        sites = [call for call, backend in backends if backend and backend.value == "nccl"]
        climb = Climb(lambda step: open_calls_into(self._flow, step), lambda step: _is_plain(step.site))
        return {step.site.scope for site in sites for step in climb.rungs(site, self._flow.frames.open(site.scope))}

    def _needs_nccl(self, crossing: Crossing) -> bool:
        """Whether every way to the crossing passes through one of them."""
        climb = Climb(self._callers, lambda step: step.frame.scope not in self._nccl_scopes)
        return bool(self._nccl_scopes) and not climb.reaches_top(crossing.site, crossing.frame)

    def _callers(self, step: Rung) -> list[Call]:
        return calls_into(self._flow, step.frame)

    @functools.cached_property
    def method_settings(self) -> list[Node]:
        """Every call of `set_start_method`."""
        program = self._program
        names = program.names("sets-multiprocess-method" if self._is_multiprocess else "sets-start-method")
        return [call for call in program.references.calls(names) if program.is_call_of(call, None, *names)]

    def default_methods(self, site: Node, frame: Frame, world: World) -> list[str]:
        """What `multiprocessing` uses here when no context is given, over all the ways to get here."""
        if (site, frame, world) not in self._methods:
            found: list[str] = []

            def is_still_open(step: Rung) -> bool:
                pinned, is_certain = ([SPAWN], True) if self._spawns(step) else self._set_before(step.site, world)
                found.extend(pinned)
                return not is_certain

            climb = Climb(self._callers, is_still_open, most_height=_MAX_CALLERS_DEPTH)
            with self._flow.solver.thorough():
                steps = list(climb.rungs(site, frame))
                tops = climb.tops or (steps[-1:] if not found else [])
                found += [method for top in tops for method in self._at_entry(top, world)]
            self._methods[site, frame, world] = list(dict.fromkeys(found))
        return self._methods[site, frame, world]

    def _spawns(self, step: Rung) -> bool:
        """A spawned child spawns in turn."""
        is_start = step.by is Caller.WORKER and step.site.op is Op.CALL and not self._is_multiprocess
        outer = self._program.discovery.at(step.site, step.frame) if is_start else []
        return any(c.boundary.method == SPAWN and not c.boundary.context and c.applies for c in outer)

    def _at_entry(self, top: Rung, world: World) -> list[str]:
        """The method on a way along which no function has set one."""
        modules = dict.fromkeys(step.site.module for step in top.downwards())
        at_import = next(filter(None, (self._set_at_import(module, world) for module in modules)), [])
        by_script = self._set_by_scripts(world, top.way[-1].module) if top.site.scope.is_function else []
        return at_import or by_script or [FORK if self._is_multiprocess and world != WINDOWS else world.default_method]

    def _set_before(self, site: Node, world: World) -> tuple[list[str], bool]:
        found: list[str] = []
        for setting in self.method_settings:
            frame = self._flow.frames.open(setting.scope)
            earlier = self._program.order.ancestry(setting, frame).sites.get(site.scope, {})
            if any(node.order < site.order for node in earlier) and (methods := self.chosen(setting, world)):
                found += methods
                if self._is_certain(setting, world):
                    return methods, True
        return found, False

    def _set_at_import(self, module: Module, world: World) -> list[str]:
        return [
            method
            for setting in self.method_settings
            if not setting.scope.is_function and not self._program.order.under_main_guard(setting)
            if setting.module is module or self._program.imports(module.path, setting.module)
            for method in self.chosen(setting, world)
        ]

    def _set_by_scripts(self, world: World, module: Module) -> list[str]:
        """An application's function that nothing is seen to call still runs under one of its scripts."""
        modules = self._flow.code.modules
        settings = [each for each in self.method_settings if self._is_certain(each, world)]
        if not modules.is_installable and (by_scripts := [each for each in settings if not each.scope.is_function]):
            return [method for each in by_scripts for method in self.chosen(each, world)]
        # The package's own entry point may have run first, or may not.
        package = modules.top_package(module.path)
        own = (
            each for each in settings if not modules.is_installable or modules.top_package(each.module.path) == package
        )
        is_changed = any(method != world.default_method for each in own for method in self.chosen(each, world))
        return [UNKNOWN_METHOD] if is_changed and world.default_method == FORK else []

    def chosen(self, setting: Node, world: World) -> list[str]:
        conditions, given = self._program.conditions, Assumptions(world)
        frame = self._flow.frames.open(setting.scope)
        method = setting.keyword("method") or next(iter(setting.positional()), None)
        if method is None or not all(
            _asks_method(guard) or conditions.holds(guard.test, frame, given) is not (guard.op is Op.UNLESS)
            for guard in setting.guards()
            if guard.op in (Op.WHEN, Op.UNLESS)
        ):
            return []
        # A literal is taken as it is: to `conditions`, the branch that asks for no method yet is never taken.
        options = [method.value] if method.op is Op.CONST else conditions.options(method, frame, given)
        return [option if option in (FORK, *REIMPORTING) else UNKNOWN_METHOD for option in options]

    def _is_certain(self, setting: Node, world: World) -> bool:
        frame, given = self._flow.frames.open(setting.scope), Assumptions(world, True)
        return all(
            _asks_method(guard) or self._program.conditions.holds(guard.test, frame, given) is not None
            for guard in setting.guards()
            if guard.op in (Op.WHEN, Op.UNLESS)
        )


def _is_plain(node: Node) -> bool:
    """No branch is around it but the `__main__` guard, and checks that raise."""
    raising = {error.guard.test for error in node.scope.nodes(Op.RAISE) if error.guard and error.guard.parts}
    tests = [guard.test for guard in node.guards() if guard.op in (Op.WHEN, Op.UNLESS) and guard.text != "assert"]
    return all(test in raising or (test.parts and test.left.text == "__name__") for test in tests)


def _asks_method(node: Node, depth: int = 5) -> bool:
    """`if get_start_method(allow_none=True) is None:` only avoids setting it twice."""
    return node.text == "get_start_method" or (depth > 0 and any(_asks_method(part, depth - 1) for part in node.parts))

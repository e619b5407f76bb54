"""Moves findings out of installed packages, to the line of the project that brings the fault in."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Iterator

from mplint.base.finding import Finding, Span, Step
from mplint.crossings.program import Program
from mplint.driver.switches import is_switched_off
from mplint.execution.climbing import Climb, Rung
from mplint.execution.conditions import Assumptions
from mplint.flow.values import Call, Caller, Frame, Instance
from mplint.ir.facts import Node, Op, Scope
from mplint.map.summary import Mark

#: Frames of a library through which one finding is traced back to the project.
_MOST_WAYS = 3
_MOST_FRAMES = 200
_ABOUT_PICKLING = ("MP1", "MP301")
#: The other rules report that something is never done, which a library's unread parts may do.
_SHOWN_BY_ONE_PATH = ("MP1", "MP201", "MP204", "MP3", "MP402", "MP501", "MP503")
#: Distributed training is mostly set up by hooks, far from the loop that a trace goes through.
_NEEDS_WHOLE_LIBRARY = ("MP6",)


def relocated(program: Program, code: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A fault in a library to which no code of the project leads is dropped."""
    installed = program.code.project.installed
    is_run = functools.cache(functools.partial(_is_run, program))
    for finding in findings:
        spans = [span for span in (finding.span, *(step.span for step in finding.trace)) if span.path in installed]
        if not spans:
            yield finding
        elif not code.startswith(_SHOWN_BY_ONE_PATH) and (
            finding.span in spans or code.startswith(_NEEDS_WHOLE_LIBRARY)
        ):
            continue
        elif finding in program.traces.made_from and _is_loaded(program, finding):
            nodes = filter(None, map(program.code.installed_nodes.get, spans))
            if all(is_run(node.scope) for node in nodes):
                placed = _moved(program, code, finding) if finding.span.path in installed else [finding]
                yield from (_with_versions(program, one) for one in placed if not _is_off(program, finding, one.span))


def _is_loaded(program: Program, finding: Finding) -> bool:
    """A library's own dataset is only held to a loader that is seen to get it: some are not made for workers."""
    _, crossing = program.traces.made_from[finding]
    datasets = [value for value in crossing.datasets if isinstance(value, Instance)] if crossing else []
    is_presumed = crossing is not None and crossing.is_presumed
    return not is_presumed or any(
        value.cls.scope.module.path not in program.code.project.installed for value in datasets
    )


def _is_off(program: Program, finding: Finding, place: Span) -> bool:
    _, crossing = program.traces.made_from[finding]
    user = program.code.module(place.path) if place.path in program.code.project.listing.code else None
    return bool(crossing and user and is_switched_off(program, crossing, user))


def _is_run(program: Program, scope: Scope) -> bool:
    """The engine lets anybody call a library's public functions. Here only the project does."""
    installed, flow = program.code.project.installed, program.flow

    def callers(step: Rung) -> list[Call]:
        one = step.frame.scope
        # A lambda or a nested function is there once the function around it runs.
        around = [Call(one.definition, step.frame, ())] if one.enclosing_function or one.kind == "lambda" else []
        calls = [*around, *(f.call for f in flow.callers.of(one) if f.call and f.call.by is not Caller.USER)]
        return [call._replace(frame=flow.frames.open(call.site.scope)) for call in calls]

    def is_entry(one: Scope) -> bool:
        is_implicit = one.name == "forward" or one.name.endswith("__")
        return one.module.path not in installed or not one.is_function or is_implicit or bool(_heirs(program, one))

    climb = Climb(lambda step: [] if is_entry(step.frame.scope) else callers(step), most_frames=_MOST_FRAMES)
    return any(is_entry(step.frame.scope) for step in climb.rungs(scope.definition, flow.frames.open(scope)))


def _heirs(program: Program, method: Scope) -> list[Node]:
    """The project's classes that inherit a method which it calls by name, as on an object that a registry has built."""
    code, classes = program.code, program.flow.classes
    installed = code.project.installed
    if method.owner is None or all(path in installed for path in code.map.where(method.name, Mark.METHOD_CALL)):
        return []
    own = [cls for cls in classes.descendants(method.owner) if cls.scope.module.path not in installed]
    heirs = [cls for cls in own if (found := classes.method(cls, method.name)) and _leads_to(found, method)]
    return [cls.scope.definition for cls in heirs if not any(each in heirs for each in classes.ancestors(cls)[1:])]


def _leads_to(found: Scope, method: Scope) -> bool:
    """It is the method, or an override that calls it."""
    return found is method or any(read.text == method.name for read in found.nodes(Op.ATTR))


def _moved(program: Program, code: str, finding: Finding) -> Iterator[Finding]:
    installed = program.code.project.installed
    first, crossing = program.traces.made_from[finding]
    library = installed[finding.span.path].distribution
    has_own_workers = crossing is not None and crossing.site.module.path not in installed
    others = [] if has_own_workers else _ways_around_workers(finding)
    advice: dict[Span, list[str]] = {}
    if own_steps := [step for step in finding.trace if step.span.path not in installed]:
        holder = ["leave it out of its holder's state with `__getstate__`"] if code.startswith(_ABOUT_PICKLING) else []
        advice[own_steps[0].span] = ["build the library's object in the worker", *holder, *others]
    else:
        start = crossing.site if crossing and not has_own_workers else first
        frame = crossing.frame if crossing and not has_own_workers else program.flow.frames.open(first.scope)
        for entry in _entries(program, start, frame):
            can_drop = entry.op is Op.CLASS and code.startswith(_ABOUT_PICKLING)
            ways = ["give this class a `__getstate__` that leaves it out"] if can_drop else []
            ways += others or ["start the workers before this runs"]
            advice[program.code.span(entry)] = [*ways, "use a release of the library that is free of this"]
    origin = Step(finding.span, "the fault is here")
    is_in_trace = any(_line(step.span) == _line(origin.span) for step in finding.trace)
    for place, ways in advice.items():
        yield dataclasses.replace(
            finding,
            span=place,
            message=f"in {library}, {finding.message}",
            trace=tuple(step for step in (*[origin] * (not is_in_trace), *finding.trace) if step.span != place),
            advice=", or ".join(ways),
            no_fix_reason=f"the fault is in {library}",
            _hints={"installed": True},
        )


def _ways_around_workers(finding: Finding) -> list[str]:
    survives_fork = finding.fails.startswith("on ") and "Linux" not in finding.fails and "every" not in finding.fails
    return ["pass the argument that turns the library's workers off" + " or gives it a fork context" * survives_fork]


def _entries(program: Program, site: Node, frame: Frame) -> list[Node]:
    """The project's calls that lead to a place in a library, or its classes that inherit the way there."""
    installed, found = program.code.project.installed, list[Node]()

    def callers_in_library(step: Rung) -> Iterator[Call]:
        for entered in program.flow.callers.invocations(step.frame) if step.frame.scope.is_function else ():
            if not any(program.conditions.allows(step.site, entered, Assumptions(world)) for world in program.worlds):
                continue
            call, receiver = entered.call, entered.receiver
            if call is None or call.by is Caller.USER:
                found.extend(_heirs(program, entered.scope))
            elif call.site.module.path in installed:
                yield call
            else:
                cls = receiver.cls.scope if isinstance(receiver, Instance) else None
                found.append(cls.definition if cls and cls.module.path not in installed else call.site)

    list(Climb(callers_in_library, ways=_MOST_WAYS, most_frames=_MOST_FRAMES).rungs(site, frame))
    return found


def _with_versions(program: Program, finding: Finding) -> Finding:
    """The first step in each library names its release."""
    installed = program.code.project.installed
    trace, named = [], set()
    for step in finding.trace:
        module = installed.get(step.span.path)
        if module and module.distribution not in named:
            named.add(module.distribution)
            trace.append(Step(step.span, f"{step.note} ({module.distribution})"))
        else:
            trace.append(step)
    return dataclasses.replace(finding, trace=tuple(trace))


def _line(span: Span) -> tuple[object, int]:
    return span.path, span.start.row

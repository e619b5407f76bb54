"""Moves findings out of installed packages, to the line of the project that brings the fault in."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator

from mplint.base.finding import Finding, Span, Step
from mplint.crossings.conditions import Assumptions
from mplint.crossings.program import Program
from mplint.flow.values import Caller, Frame, Instance
from mplint.syntax.facts import Node, Op

#: Frames of a library through which one finding is traced back to the project.
_MOST_FRAMES = 200
_ABOUT_PICKLING = ("MP1", "MP301")


def relocated(program: Program, code: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A fault in a library to which no code of the project leads is dropped."""
    installed = program.code.project.installed
    for finding in findings:
        for placed in _moved(program, code, finding) if finding.span.path in installed else [finding]:
            yield _with_versions(program, placed) if installed else placed


def _moved(program: Program, code: str, finding: Finding) -> Iterator[Finding]:
    installed = program.code.project.installed
    if finding not in program.traces.made_from:
        return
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


def _entries(program: Program, site: Node, frame: Frame) -> Iterator[Node]:
    """The project's calls that lead to a place in a library, or its classes that inherit the way there."""
    installed = program.code.project.installed
    places = [(site, frame)]
    for inner, outer in places:
        for entered in program.flow.callers.invocations(outer) if outer.scope.is_function else ():
            if not any(program.conditions.allows(inner, entered, Assumptions(world)) for world in program.worlds):
                continue
            call, receiver = entered.call, entered.receiver
            if call is None or call.by is Caller.USER:
                continue
            if call.site.module.path not in installed:
                cls = receiver.cls.scope if isinstance(receiver, Instance) else None
                yield cls.definition if cls and cls.module.path not in installed else call.site
            elif (call.site, call.frame) not in places and len(places) < _MOST_FRAMES:
                places.append((call.site, call.frame))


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

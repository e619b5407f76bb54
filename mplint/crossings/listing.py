"""What `mplint crossings` shows: each boundary, what crosses it, and what could not be resolved."""

from __future__ import annotations

import sys
from dataclasses import dataclass

from mplint.base.finding import Span
from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.flow.values import (
    HIDDEN,
    UNKNOWN,
    Argument,
    Bound,
    Class,
    Constant,
    Container,
    External,
    Frame,
    Function,
    Instance,
    Member,
    ModuleValue,
    Object,
    Partial,
    Tensor,
    Value,
    Values,
    add,
    creation,
)
from mplint.ir.facts import Node
from mplint.models.library import is_absent

_MAX_VALUES = 8


@dataclass(frozen=True)
class SentValues:
    name: str
    values: tuple[str, ...]
    resolved: bool


@dataclass(frozen=True)
class ListedCrossing:
    span: Span
    boundary: str
    serializer: str
    methods: tuple[str, ...]
    workers: str
    sent: tuple[SentValues, ...]


@dataclass(frozen=True)
class Limit:
    span: Span
    note: str


@dataclass(frozen=True)
class CrossingsReport:
    crossings: list[ListedCrossing]
    limits: list[Limit]


def describe_crossings(program: Program) -> CrossingsReport:
    by_site: dict[tuple[Node, str], list[Crossing]] = {}
    for crossing in program.real_crossings:
        if crossing.applies:
            by_site.setdefault((crossing.site, crossing.title), []).append(crossing)
    listed = [_describe(program, crossings) for crossings in by_site.values()]
    listed.sort(key=lambda crossing: (crossing.span.path, crossing.span.start))
    return CrossingsReport(listed, limits_reached(program))


def limits_reached(program: Program) -> list[Limit]:
    flow = program.flow
    notes = dict(flow.search.cut_short)
    notes.update((origin, "this value has too many uses to follow them all") for origin in flow.uses.cut_short)
    for keys, note in (
        (flow.solver.overflowed, "this can be too many things to keep them all"),
        (flow.solver.cut_short, "working this out took too long; parts are unknown"),
    ):
        notes.update((subject, note) for key in keys if (subject := next(filter(None, map(_place_of, key)), None)))
    for crossing in program.crossings:
        if program.contents.was_cut_short(crossing):
            notes[crossing.site] = "what this sends holds too much to walk it all"
        elif not crossing.is_presumed and program.worker_code(crossing).is_cut_short:
            notes[crossing.site] = "its workers run too much code to read it all"
    limits = [Limit(program.code.span(node), notes[node]) for node in sorted(notes, key=lambda node: node.place)]
    return limits


def _place_of(part: object) -> Node | None:
    """Where the code is that this part of a query stands for."""
    if isinstance(part, Node):
        return part
    if isinstance(part, Argument):
        return part.node
    if isinstance(part, Value) and (made := creation(part)):
        return made.site
    holder = part.cls if isinstance(part, Instance) else part
    return holder.scope.definition if isinstance(holder, Frame | Class) else None


def _describe(program: Program, crossings: list[Crossing]) -> ListedCrossing:
    payloads: dict[str, Values] = {}
    for crossing in crossings:
        for payload in crossing.payloads:
            add(payloads.setdefault(payload.name, {}), payload.values)
    sent = []
    for name, values in payloads.items():
        texts = list(dict.fromkeys(_text(value) for value in values if not is_absent(value)))
        if texts:
            shown = texts if len(texts) <= _MAX_VALUES else [*texts[:_MAX_VALUES], f"{len(texts) - _MAX_VALUES} more"]
            is_unread = any(_is_unread(program, value) for value in values)
            sent.append(SentValues(name, tuple(shown), texts != [_text(UNKNOWN)] and not is_unread))
    settings = [(crossing, setting) for crossing in crossings for setting in crossing.settings]
    counts = {min(count, 2) for crossing, setting in settings for count in crossing.counts(setting.world)}
    workers = {frozenset(): "zero", frozenset({1}): "one", frozenset({2}): "many"}.get(
        frozenset(counts), "the user's choice"
    )
    if not counts and any(HIDDEN in crossing.count_values for crossing in crossings):
        workers = "not known"
    first = crossings[0]
    methods = tuple(sorted({setting.method for _, setting in settings}))
    return ListedCrossing(program.code.span(first.site), first.title, first.serializer, methods, workers, tuple(sent))


def _is_unread(program: Program, value: Value) -> bool:
    """Whether it comes from a package that has no model, and whose source was not there or was not read."""
    if isinstance(value, Member):
        return _is_unread(program, value.owner)
    if not isinstance(value, Object | External):
        return False
    name = value.type if isinstance(value, Object) else value.name
    package = name.partition(".")[0]
    return not (package in sys.stdlib_module_names or program.models.knows(package) or program.models.knows(name))


def _text(value: Value) -> str:
    match value:
        case Function(scope) | Bound(Function(scope)):
            return "lambda" if scope.kind == "lambda" else f"function {scope.qualified_name}"
        case Class(scope):
            return f"class {scope.qualified_name}"
        case Instance(cls):
            return f"{cls.scope.qualified_name} instance"
        case Object(name) | External(name) | Container(name):
            return name
        case Member(owner, name):
            return f"{_text(owner)}.{name}"
        case Constant() | Partial() | Tensor() | ModuleValue():
            return type(value).__name__.lower().removesuffix("value")
    return "unknown"

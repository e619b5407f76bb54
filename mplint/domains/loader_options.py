"""Options of a DataLoader that torch refuses together."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program, mentions
from mplint.domains.sequence import branches, operands
from mplint.execution.conditions import Assumptions, Vague
from mplint.execution.worlds import Setting
from mplint.flow.values import HIDDEN, MISSING, UNKNOWN, Constant, Container, Instance, Trail, Value, Values, creation
from mplint.ir.facts import Node, Op
from mplint.models.objects import locate_argument

_LOADER = "torch.utils.data.DataLoader"
_SAME_CHECKS = (_LOADER, "torchdata.stateful_dataloader.StatefulDataLoader", "monai.data.DataLoader")


class Conflict(NamedTuple):
    #: The option that torch refuses, and the one that makes it do so.
    option: str
    cause: str
    #: Whether a value of the option is refused.
    is_refused: Callable[[Any], bool]


def _is_given(value: Any) -> bool:
    return value is not None


_CONFLICTS = (
    Conflict("shuffle", "sampler", bool),
    Conflict("shuffle", "batch_sampler", bool),
    Conflict("shuffle", "dataset", bool),
    Conflict("sampler", "batch_sampler", _is_given),
    Conflict("drop_last", "batch_sampler", bool),
    Conflict("batch_size", "batch_sampler", lambda size: size != 1),
    Conflict("persistent_workers", "num_workers", bool),
    Conflict("prefetch_factor", "num_workers", _is_given),
    Conflict("timeout", "num_workers", bool),
    Conflict("multiprocessing_context", "num_workers", _is_given),
)


class Refusal(NamedTuple):
    loader: Crossing
    conflict: Conflict
    #: The two arguments, where the call itself has them.
    option: Node | None
    cause: Node | None
    trails: list[Trail | None]
    settings: list[Setting]
    #: Whether the cause holds on every run there.
    is_certain: bool


class _Side(NamedTuple):
    """What one of the two options can be."""

    #: How the values that conflict come here.
    trails: list[Trail | None]
    is_certain: bool


def refusals(program: Program) -> Iterator[Refusal]:
    for loader in program.real_crossings:
        if loader.boundary.datasets and loader.use.subject and loader.api in _SAME_CHECKS:
            for conflict in _CONFLICTS:
                if _may_pass(program, loader, conflict.option) and _may_pass(program, loader, conflict.cause):
                    yield from _refusals(program, loader, conflict)


def is_written_out(program: Program, loader: Crossing, cause: Node | None) -> bool:
    """Whether the call itself shows the cause, so that no caller or platform can change it."""
    if cause is None:
        return not any(argument.keyword in ("*", "**") for argument in loader.use.call.arguments)
    if cause.op is Op.NAME and len(cause.parts) == 1 and cause.binding.op is Op.BIND:
        cause = cause.binding.assigned
        if cause.op is Op.CONST:
            return False  # a setting, which the author will change again
    made = map(creation, program.flow.values(cause))
    return cause.op is Op.CONST or all(call is not None and call.site is cause for call in made)


def worker_options(loader: Crossing) -> list[str]:
    """The options in the loader's call that need workers."""
    needing = [conflict.option for conflict in _CONFLICTS if conflict.cause == "num_workers"]
    return [name for name in needing if (given := loader.site.keyword(name)) and given.op is Op.CONST and given.value]


def _may_pass(program: Program, loader: Crossing, name: str) -> bool:
    if name in ("num_workers", "dataset"):
        return name != "dataset" or bool(program.code.index.files("IterableDataset"))
    is_unpacked = any(argument.keyword == "**" for argument in loader.use.call.arguments)
    # A library that passes its user's options on has nothing to answer for, and they are costly to trace.
    is_unpacked &= not program.is_library(loader.site.module)
    return _written(program, loader, name) is not None or (is_unpacked and bool(program.code.index.files(name)))


def _values(program: Program, loader: Crossing, name: str) -> Values:
    assert loader.use.subject is not None
    return program.objects.argument(loader.use.subject, name)


def _written(program: Program, loader: Crossing, name: str) -> Node | None:
    assert loader.use.subject is not None
    argument = locate_argument(loader.use.call, program.objects.model(loader.use.subject).params, name)
    return argument.node if argument and argument.node in loader.site.parts else None


def _refusals(program: Program, loader: Crossing, conflict: Conflict) -> Iterator[Refusal]:
    option, cause = (_written(program, loader, name) for name in (conflict.option, conflict.cause))
    if any(guard.op is Op.TRY or mentions(guard, {"raises", "assertRaises"}, 3) for guard in loader.site.guards()):
        return
    found = _in_frame(program, loader, conflict)
    # The loader may stand for all the callers of its function, of which only one gives both options.
    if found is None and loader.frame.call is None and loader.site.scope.is_function:
        frames = program.flow.callers.contexts(loader.site.scope, 1)
        each = (other for frame in frames for other in program.discovery.at(loader.site, frame))
        found = next(filter(None, (_in_frame(program, other, conflict) for other in each)), None)
    if found:
        yield Refusal(loader, conflict, option, cause, *found)


def _in_frame(
    program: Program, loader: Crossing, conflict: Conflict
) -> tuple[list[Trail | None], list[Setting], bool] | tuple[()] | None:
    """The trails of two values that meet, and where; nothing if none do; None if that depends on the caller."""
    trails: list[Trail | None] = []
    settings, is_open, is_certain = [], False, True
    for world in program.worlds:
        given = Assumptions(world)
        verdicts = {
            conflict.option: _refused(program, conflict, given),
            conflict.cause: _causes(program, conflict.cause, given),
        }
        if not all(
            any(any(judge(value)) for value in _values(program, loader, name)) for name, judge in verdicts.items()
        ):
            continue
        option, cause = (_side(program, loader, name, given, judge) for name, judge in verdicts.items())
        if not (option.trails and cause.trails):
            continue
        # With one of the two certain, no pairing of branches can keep them apart.
        unsure = [name for name, side in ((conflict.cause, cause), (conflict.option, option)) if not side.is_certain]
        if len(unsure) > 1 or any(_is_tested(program, loader, name) for name in unsure):
            is_open = True
        elif program.conditions.is_reachable(loader.site, loader.frame, given):
            trails = trails or [option.trails[0], cause.trails[0]]
            is_certain &= cause.is_certain
            settings.append(Setting(world, world.default_method))
    return (trails, settings, is_certain) if settings else None if is_open else ()


def _side(
    program: Program, loader: Crossing, name: str, given: Assumptions, verdicts: Callable[[Value], list[bool]]
) -> _Side:
    values = _values(program, loader, name)
    trails, is_certain = [], True
    for value, trail in values.items():
        if program.conditions.allows_trail(trail, given, [loader.site]):
            found = verdicts(value)
            is_certain &= all(found)
            if any(found) and not _is_stand_in(value, HIDDEN in values or UNKNOWN in values):
                trails.append(trail)
    return _Side(trails, is_certain)


def _is_stand_in(value: Value, has_unknown: bool) -> bool:
    """A default of a parameter or of torch's, beside a value that cannot be seen and is likely to replace it."""
    if not has_unknown or not isinstance(value, Constant):
        return False
    return value.site.text == "default" or any(user.op is Op.PARAM for user in value.site.users)


def _refused(program: Program, conflict: Conflict, given: Assumptions) -> Callable[[Value], list[bool]]:
    def verdicts(value: Value) -> list[bool]:
        if value is MISSING:
            return [False]
        options = program.conditions.of_value(value, given)
        if conflict.option == "prefetch_factor" and program.targets.pins_below("torch", "2.0"):
            options = [None if option == 2 else option for option in options]  # its default there
        return [option is not Vague.ANYTHING and conflict.is_refused(option) for option in options]

    return verdicts


def _causes(program: Program, name: str, given: Assumptions) -> Callable[[Value], list[bool]]:
    def verdicts(value: Value) -> list[bool]:
        if name == "num_workers":
            return [type(count) is int and count == 0 for count in program.conditions.of_value(value, given)]
        if name == "dataset":
            return [isinstance(value, Instance) and _is_plain_stream(program, value)]
        return [isinstance(value, Instance | Container) or program.objects.has(value, "sampler")]

    return verdicts


def _is_plain_stream(program: Program, dataset: Instance) -> bool:
    """A data pipe is a stream too, and takes `shuffle`."""
    bases = program.flow.classes.library_bases(dataset.cls)
    return "torch.utils.data.IterableDataset" in bases and not any("DataPipe" in base for base in bases)


def _is_tested(program: Program, loader: Crossing, name: str) -> bool:
    """Whether a branch on the way to the loader may rule out some of this option's values."""
    trails = _values(program, loader, name).values()
    hops = [hop for trail in trails if trail for hop in trail.hops()]
    spellings = {hop.node.dotted for hop in hops}
    spellings |= {part.dotted for hop in hops for guard in branches(hop.node) for part in _variables(guard.test)}
    spellings |= {part.dotted for hop in hops for part in _variables(hop.node)}
    sites = [loader.site, *(call.site for call in loader.frame.calls())]
    tested = {part.dotted for site in sites for guard in branches(site) for part in _variables(guard.test)}
    return bool(spellings & tested - {"", "__name__"})


def _variables(test: Node) -> Iterator[Node]:
    """The names and attributes in an expression, without the objects that those are read from."""
    parts = list(operands(test))
    owners = {part.parts[0] for part in parts if part.op in (Op.ATTR, Op.CALL)}
    return (part for part in parts if part.op in (Op.NAME, Op.ATTR) and part not in owners)

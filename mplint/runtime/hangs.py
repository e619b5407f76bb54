"""Puts into words where the processes of a program stand, and names the rule where the picture is plain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from . import places
from .standing import Standing, State

_MAX_NAMES = 4
_WAITING = (State.COLLECTIVE, State.GAVE_UP)
_GONE = (State.LEFT, State.FINISHED)


class Verdict(NamedTuple):
    text: str
    cure: str
    #: No process can make another go on. Otherwise one may merely be slow.
    is_certain: bool


def verdict_on(processes: Sequence[Standing]) -> Verdict | None:
    return _undrained_queue(processes) or _lone_collective([one for one in processes if one.rank is not None])


def describe(headline: str, processes: Sequence[Standing]) -> str:
    lines = [headline]
    alike: dict[tuple[str, ...], list[Standing]] = {}
    for process in processes:
        alike.setdefault(tuple(_whereabouts(process)), []).append(process)
    for (state, *details), group in alike.items():
        group.sort(key=lambda one: (len(one.name), one.name))
        lines.append(f"  {_listed([f'{one.name} (pid {one.pid})' for one in group])}{state and ': '}{state}")
        lines += [f"    {line}" for line in details]
    if verdict := verdict_on(processes):
        lines += [f"  {verdict.text}", f"    help: {verdict.cure}"]
    return "\n".join(lines)


def _whereabouts(process: Standing) -> Iterator[str]:
    yield process.state.value.format(process.collective) or ("" if process.frames else "is outside your code")
    if process.frames:
        yield from places.quote_stack("at", process.frames)
    else:
        yield from places.quote_stack("started at", process.origin[:1])
    for frames in dict.fromkeys(map(tuple, process.other_threads)):
        yield from places.quote_stack("a thread at", list(frames))


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MAX_NAMES:
        names = [*names[: _MAX_NAMES - 1], f"{len(names) - _MAX_NAMES + 1} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _names(processes: Sequence[Standing]) -> str:
    return _listed([one.name for one in processes])


def _undrained_queue(processes: Sequence[Standing]) -> Verdict | None:
    parents = {one.pid: one.parent for one in processes}

    def founder(pid: int) -> int:
        return founder(parent) if (parent := parents.get(pid)) else pid

    # Any relative that is busy in the user's code may yet read the queue.
    with_readers = {
        founder(one.pid)
        for one in processes
        if one.other_threads or (one.frames and one.state not in (State.JOINING, State.WRITING))
    }
    for parent in processes:
        writers = [one for one in processes if one.parent == parent.pid and one.state is State.WRITING]
        if parent.state is State.JOINING and writers and founder(parent.pid) not in with_readers:
            text = f"{parent.name} joins {_names(writers)} before it has read what was sent to it (MP507)"
            return Verdict(text, "get every item from the queue first, and call `join` afterwards", is_certain=True)
    return None


def _lone_collective(ranks: Sequence[Standing]) -> Verdict | None:
    waiting = [one for one in ranks if one.state in _WAITING]
    if not waiting or any(one.state is State.FAILED for one in ranks):
        return None
    collective = waiting[0].collective
    arrived = [one for one in waiting if one.collective == collective]
    missing = [one for one in ranks if one not in arrived]
    if not missing:
        return None
    text = f"`{collective}` is reached by {_names(arrived)}"
    cure = "call each collective on every rank and in the same order, outside any test of the rank"
    if all(one.state in (*_WAITING, *_GONE) for one in missing):
        return Verdict(f"{text}, and not by {_names(missing)} (MP602)", cure, is_certain=True)
    return Verdict(f"{text}, and not yet by {_names(missing)}; if that never happens, it is MP602", cure, False)

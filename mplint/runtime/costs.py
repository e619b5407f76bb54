"""Adds up what each boundary of a run has cost: bytes, and the time that its workers took to start."""

from __future__ import annotations

import collections
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from . import places
from .origins import Stack
from .protocol import HEAVY_BYTES, LOADER
from .records import Record

_SLOW_START_S = 2.0


@dataclass
class _Boundary:
    title: str
    #: The bytes pickled for each worker, and the seconds from `start()` until its own code ran.
    sizes: list[int] = field(default_factory=list)
    delays: list[float] = field(default_factory=list)
    tasks: int = 0
    task_bytes: int = 0
    #: For "start" and for "tasks": the size of each message that was broken down, and its largest parts.
    parts: dict[str, list[tuple[int, list[tuple[str, int, bool]]]]] = field(default_factory=dict)

    @property
    def is_notable(self) -> bool:
        is_heavy = max(self.sizes, default=0) >= HEAVY_BYTES or self.task_bytes >= HEAVY_BYTES * max(self.tasks, 1)
        return self.title.startswith(LOADER) or is_heavy or min(self.delays, default=0) >= _SLOW_START_S


def describe(records: Sequence[Record], *, everything: bool) -> str | None:
    boundaries = [one for one in _boundaries(records) if everything or one.is_notable]
    if not boundaries:
        return "nothing was pickled for a worker" if everything else None
    return "\n".join(["what crossing cost", *(line for one in boundaries for line in _lines(one))])


def _boundaries(records: Sequence[Record]) -> list[_Boundary]:
    found: dict[str, _Boundary] = {}
    ready_at = collections.defaultdict(list)
    for record in records:
        if worker := record.last("worker"):
            ready_at[record.pid].append(worker[2])

    def boundary(record: Record, name: str, stack: Stack) -> _Boundary:
        frames = record.installation.user_frames(stack)
        title = f"{name}, at {places.quote(*frames[0])}" if frames else name
        return found.setdefault(title, _Boundary(title))

    for record in records:
        for name, stack, pid, began, size in record.notes.get("start", ()):
            one = boundary(record, name, stack)
            one.sizes.append(size)
            # A number may have been given to several processes in turn.
            one.delays += [ready - began for ready in ready_at[pid] if ready >= began][:1]
        for name, stack, count, size in record.notes.get("tasks", ()):
            one = boundary(record, name, stack)
            one.tasks += count
            one.task_bytes += size
        for moment, name, stack, size, parts in record.notes.get("parts", ()):
            boundary(record, name, stack).parts.setdefault(moment, []).append((size, parts))
    return list(found.values())


def _lines(boundary: _Boundary) -> Iterator[str]:
    yield f"  {boundary.title}"
    if sizes := boundary.sizes:
        size = " to ".join(dict.fromkeys([_bytes(min(sizes)), _bytes(max(sizes))]))
        delay = f", {statistics.mean(boundary.delays):.2f} s to start" if boundary.delays else ""
        yield f"    {_count(len(sizes), 'worker')}, each: {size} pickled{delay}"
        yield from _largest(boundary, "start")
    if boundary.tasks:
        mean = _bytes(boundary.task_bytes / boundary.tasks)
        yield f"    {_count(boundary.tasks, 'task')}, each: {mean} pickled; {_bytes(boundary.task_bytes)} in all"
        yield from _largest(boundary, "tasks")


def _largest(boundary: _Boundary, moment: str) -> Iterator[str]:
    _, parts = max(boundary.parts.get(moment, ()), default=(0, []))
    for path, size, is_shared in parts:
        yield f"    {_bytes(size):>10}  {path}" + (" (in shared memory, not pickled)" if is_shared else "")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def _bytes(size: float) -> str:
    for unit, factor in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= factor:
            return f"{size / factor:.1f} {unit}"
    return f"{size:.0f} B"

"""Works out from its stacks who a process is, what it waits for, and where it stands in the user's code."""

from __future__ import annotations

import enum
import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from .protocol import PACKAGES
from .records import Frame, Record, Sighting

Place = tuple[str, int]
_COLLECTIVE = re.compile(r"all_|reduce|broadcast|gather|scatter|(monitored_)?barrier|new_group")
_WORKER_ENTRIES = frozenset({"process._bootstrap", "popen_fork._launch"})
_HELPER = re.compile(r"(resource_tracker|forkserver) import main")


class State(enum.Enum):
    """Each value completes a sentence about the process."""

    ELSEWHERE = ""
    MOVING = "is still running"
    SILENT = "did not say where it stands"
    JOINING = "waits for a process to end"
    WRITING = "waits for what it has sent to be read"
    READING = "waits for a queue, a pipe or a pool"
    COLLECTIVE = "waits in `{}`"
    GAVE_UP = "got no answer in `{}`"
    LEFT = "has left the process group"
    FINISHED = "has finished"
    FAILED = "has ended with an error"


@dataclass
class Standing:
    name: str
    pid: int
    state: State
    rank: int | None = None
    #: The process that started it, if it is a worker.
    parent: int | None = None
    collective: str = ""
    #: The user's frames in the main thread, and in each other thread that has some.
    frames: list[Place] = field(default_factory=list)
    other_threads: list[list[Place]] = field(default_factory=list)
    #: The user's frames that started it.
    origin: list[Place] = field(default_factory=list)


def standings(sightings: Sequence[Sighting], earlier: Sequence[Sighting] = ()) -> list[Standing]:
    """Of the processes that matter: not Python's helpers, and of those that have ended only the ranks."""
    before = {one.record.pid: one.threads[:1] for one in earlier if one.threads}
    # A program that is installed whole has no other frames to show than those in site-packages.
    has_own = any(one.record.installation.own_frames(_places(thread)) for one in sightings for thread in one.threads)
    found = []
    for sighting in sightings:
        record, threads = sighting.record, sighting.threads
        if threads or sighting.is_alive or "rank" in record.notes:
            standing = _standing(sighting, has_own)
            if threads and before.get(record.pid, threads[:1]) != threads[:1]:
                standing.state = State.MOVING
            is_helper = _HELPER.search(" ".join(record.notes["process"][0][0])) and standing.parent is None
            if standing.frames or not is_helper:
                found.append(standing)
    return sorted(found, key=lambda one: -1 if one.rank is None else one.rank)


def _standing(sighting: Sighting, only_own: bool) -> Standing:
    record = sighting.record
    installation = record.installation
    select = installation.own_frames if only_own else installation.user_frames
    standing = Standing(_program_name(record), record.pid, State.SILENT)
    if worker := record.last("worker"):
        standing.name, standing.parent, _, origin = worker
        standing.origin = select(origin)
    if rank := record.last("rank"):
        standing.name, standing.rank = f"rank {rank[0]}", rank[0]
    if sighting.threads:
        main, *others = map(_since_start, sighting.threads)
        standing.frames = select(_places(main))
        standing.other_threads = [frames for thread in others if (frames := installation.own_frames(_places(thread)))]
        standing.state, standing.collective = _wait(main, others, in_user_code=bool(standing.frames))
    if standing.state in (State.SILENT, State.ELSEWHERE):
        if gave_up := record.last("gave up"):
            standing.state, standing.collective, standing.frames = State.GAVE_UP, gave_up[0], select(gave_up[1])
        elif _has_left(record):
            standing.state, standing.frames = State.LEFT, standing.frames or select(record.notes["left"][-1][0])
        elif "ended" in record.notes or not (sighting.is_alive or sighting.threads):
            is_clean = "ended" in record.notes and not any(failed for (failed,) in record.notes["ended"])
            standing.state = State.FINISHED if is_clean else State.FAILED
    return standing


def _has_left(record: Record) -> bool:
    return "left" in record.notes and len(record.notes["left"]) >= len(record.notes.get("rank", ()))


def _program_name(record: Record) -> str:
    arguments = record.notes["process"][0][0]
    words = [word for word in itertools.takewhile("-c".__ne__, arguments) if not word.startswith("-")]
    return os.path.basename(words[0]) if words else "python"


def _places(thread: Sequence[Frame]) -> list[Place]:
    return [(frame.file, frame.line) for frame in thread]


def _calls(thread: Sequence[Frame]) -> list[str]:
    """Those of multiprocessing's functions that are running, such as "queues.put"."""
    modules = ((os.path.split(frame.file), frame.function) for frame in thread)
    return [
        f"{file.removesuffix('.py')}.{function}"
        for (folder, file), function in modules
        if os.path.basename(folder) in PACKAGES
    ]


def _since_start(thread: Sequence[Frame]) -> list[Frame]:
    """A forked worker has its parent's frames below its own. Newer Pythons flush its queues after `_bootstrap`."""
    return list(itertools.takewhile(lambda frame: _WORKER_ENTRIES.isdisjoint(_calls([frame])), thread))


def _wait(main: Sequence[Frame], others: Sequence[Sequence[Frame]], *, in_user_code: bool) -> tuple[State, str]:
    in_torch = [frame.function for frame in main if os.path.basename(frame.file) == "distributed_c10d.py"]
    if in_torch and _COLLECTIVE.match(in_torch[-1]):
        return State.COLLECTIVE, in_torch[-1]
    if any(frame.function == "_distributed_broadcast_coalesced" for frame in main):
        return State.COLLECTIVE, "DistributedDataParallel.forward"
    calls = set(_calls(main))
    is_feeding = any({"queues._feed", "connection._send_bytes"} <= set(_calls(thread)) for thread in others)
    # What a pool's worker sends by itself is read by the pool.
    is_sending = in_user_code and not calls.isdisjoint({"queues.put", "connection._send_bytes"})
    if is_sending or ("queues._finalize_join" in calls and is_feeding):
        return State.WRITING, ""
    if "process.join" in calls or "pool.join" in calls:
        return State.JOINING, ""
    if calls & {"queues.get", "connection.recv", "connection.poll", "pool.wait", "pool.next"}:
        return State.READING, ""
    return State.ELSEWHERE, ""

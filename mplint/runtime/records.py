"""Reads the journals of a program's processes, and asks them where they stand."""

from __future__ import annotations

import ast
import contextlib
import os
import re
import signal
import sys
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .places import Installation
from .protocol import JOURNALS, NOTE, STACK_REQUESTS

_FRAME = re.compile(r'  File "(.*)", line (\d+) in (.*)')
_THREAD = re.compile(r"(?:Current thread|Thread) 0x")
_ESCAPE = re.compile(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U([0-9a-f]{8}))")
_ANSWER_S = 3.0
_POLL_S = 0.05


class Frame(NamedTuple):
    file: str
    line: int
    function: str


#: The frames of each thread, innermost first. The main thread comes first.
Threads = list[list[Frame]]


@dataclass
class Record:
    """What one process has written so far."""

    pid: int
    written_at: float
    #: The fields of the notes of each kind.
    notes: dict[str, list[tuple[Any, ...]]] = field(default_factory=dict)
    dumps: list[Threads] = field(default_factory=list)

    def last(self, kind: str) -> tuple[Any, ...] | None:
        return self.notes[kind][-1] if kind in self.notes else None

    @property
    def installation(self) -> Installation:
        return Installation(*self.notes["process"][0][1:])


class Sighting(NamedTuple):
    record: Record
    #: Empty if the process has ended, or did not answer.
    threads: Threads
    is_alive: bool


class Journals:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        #: How many of each journal's dumps are used up.
        self._used: dict[Path, int] = {}

    def pids(self) -> set[int]:
        return set(map(_pid_of, self._paths()))

    def records(self) -> list[Record]:
        """In the order in which the processes started."""
        return [record for record in map(_read, self._paths()) if "process" in record.notes]

    def look(self, members: Collection[int], signalled_at: float | None = None) -> list[Sighting]:
        """Where each process stands now or, if a signal has reached it since `signalled_at`, stood then."""
        paths = self._paths()
        living = {*{_pid_of(path): path for path in paths if _pid_of(path) in members}.values()}
        if signalled_at is None:
            self._used |= {path: len(_read(path).dumps) for path in living}
        self._ask(living)
        found = []
        for path in paths:
            record = _read(path)
            is_recent = path in living or (signalled_at is not None and record.written_at >= signalled_at)
            fresh = record.dumps[self._used.get(path, 0) :] if is_recent else []
            self._used[path] = len(record.dumps)
            if "process" in record.notes:
                found.append(Sighting(record, fresh[0] if fresh else [], path in living))
        return found

    def _paths(self) -> list[Path]:
        return sorted(self._folder.joinpath(JOURNALS).glob("*-*"))

    def _ask(self, paths: Collection[Path]) -> None:
        if sys.platform == "win32":
            with self._folder.joinpath(STACK_REQUESTS).open("a") as requests:
                requests.write("?")
        else:
            for path in paths:
                with contextlib.suppress(OSError):
                    os.kill(_pid_of(path), signal.SIGURG)
        deadline, before = time.monotonic() + _ANSWER_S, None
        while time.monotonic() < deadline:
            time.sleep(_POLL_S)
            dumps = {path: _read(path).dumps[self._used.get(path, 0) :] for path in paths}
            if all(dumps.values()) and dumps == before:
                return
            before = dumps


def _pid_of(path: Path) -> int:
    return int(path.name.rpartition("-")[2])


def _read(path: Path) -> Record:
    record = Record(_pid_of(path), path.stat().st_mtime)
    previous = NOTE
    for line in path.read_text(encoding="ascii", errors="replace").splitlines():
        if line.startswith(NOTE):
            with contextlib.suppress(SyntaxError, ValueError):  # it is still being written
                kind, *fields = ast.literal_eval(line.removeprefix(NOTE))
                record.notes.setdefault(kind, []).append(tuple(fields))
        elif _THREAD.match(line):
            # faulthandler puts an empty line between the threads of one dump, and the main thread last.
            if previous or not record.dumps:
                record.dumps.append([])
            record.dumps[-1].insert(0, [])
        elif record.dumps and (match := _FRAME.fullmatch(line)):
            record.dumps[-1][0].append(Frame(_unescaped(match[1]), int(match[2]), match[3]))
        previous = line
    return record


def _unescaped(file: str) -> str:
    """faulthandler escapes what is not ASCII, but not the backslash of a folder such as `\\x64`."""

    def character(escape: re.Match[str]) -> str:
        number = int(escape[escape.lastindex or 0], 16)
        return chr(number) if 0x80 <= number <= sys.maxunicode else escape[0]

    return _ESCAPE.sub(character, file) if "\\" in file and not os.path.exists(file) else file

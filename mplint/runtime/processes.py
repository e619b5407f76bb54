"""Finds and ends the processes that descend from one."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

#: These remove semaphores and shared memory once their clients are gone, and then exit.
_JANITORS = (b"resource_tracker", b"torch_shm_manager")
_GRACE_S = 2.0


def _wait_until_gone(left: Callable[[], Collection[int]]) -> None:
    deadline = time.monotonic() + _GRACE_S
    while left() and time.monotonic() < deadline:
        time.sleep(0.02)


def _send(pid: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.kill(pid, number)


if sys.platform == "win32":
    from .jobs import CREATE_SUSPENDED, Job

    class Family:
        """A process and its descendants."""

        def __init__(self, root: int, *, is_new: bool = False) -> None:
            self._job = Job()
            self._job.end_with_us(is_new)
            self._job.add(root, resume=is_new)

        def members(self) -> set[int]:
            return self._job.members()

        def adopt(self, pids: Iterable[int], mark: str) -> None:
            """A job loses no orphan."""

        def end(self, spared: Collection[int] = ()) -> None:
            def kill_the_rest() -> set[int]:
                for pid in (rest := self.members().difference(spared)):
                    _send(pid, signal.SIGTERM)
                return rest

            if not spared:
                self._job.terminate()
            _wait_until_gone(kill_the_rest)

        def release(self) -> None:
            self._job.end_with_us(False)
            self._job.close()

    # Suspended, so that it starts nothing before it is in the job.
    _CREATION_FLAGS = CREATE_SUSPENDED

else:

    class Family:
        """A process and its descendants and, if it leads a process group, the orphans in that group."""

        def __init__(self, root: int, *, is_new: bool = False) -> None:
            self._roots = {root}
            self._group = root if is_new else None

        def members(self) -> set[int]:
            table = _process_table()
            found = {pid for pid, (_, group) in table.items() if pid in self._roots or group == self._group}
            self._roots &= found  # the number of an ended process may be given to a stranger
            while children := {pid for pid, (parent, _) in table.items() if parent in found} - found:
                found |= children
            return found

        def adopt(self, pids: Iterable[int], mark: str) -> None:
            """Of these former descendants, take back those that still run with `mark` in their environment."""
            living = _process_table().keys() & pids
            self._roots |= {pid for pid in living if os.fsencode(mark) in _describe(pid, "environ")}

        def end(self, spared: Collection[int] = ()) -> None:
            # They are stopped until there is no new member: a running Pool replaces each worker that is killed.
            frozen: set[int] = set()
            while found := self.members().difference(spared, frozen):
                for pid in found:
                    _send(pid, signal.SIGSTOP)
                frozen |= found
            janitors = {pid for pid in frozen if any(name in _describe(pid, "cmdline") for name in _JANITORS)}
            for pid in frozen:
                _send(pid, signal.SIGCONT if pid in janitors else signal.SIGKILL)
            # A janitor that serves a spared process has to stay.
            doomed = frozen - janitors if spared else frozen
            _wait_until_gone(lambda: doomed & _process_table().keys())
            for pid in doomed & _process_table().keys():
                _send(pid, signal.SIGKILL)

        def release(self) -> None:
            """Nothing ties them to this process."""

    _CREATION_FLAGS = 0

    def _process_table() -> dict[int, tuple[int, int]]:
        """The parent and the group of every process that has not ended."""
        rows = []
        if sys.platform == "linux":
            for pid in filter(str.isdigit, os.listdir("/proc")):
                with contextlib.suppress(OSError):
                    rows.append(
                        [pid.encode(), *Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()[:3]]
                    )
        else:
            lister, output = _ps("-A", "-o", "pid=", "-o", "state=", "-o", "ppid=", "-o", "pgid=")
            rows = [row for line in output.splitlines() if (row := line.split()) and int(row[0]) != lister]
        living = (row for row in rows if len(row) == 4 and not row[1].startswith(b"Z"))
        return {int(pid): (int(parent), int(group)) for pid, _, parent, group in living}

    def _describe(pid: int, what: str) -> bytes:
        """Its "cmdline" or its "environ"."""
        if sys.platform != "linux":
            return _ps("-ww", *(["-E"] if what == "environ" else []), "-o", "command=", "-p", str(pid))[1]
        try:
            return Path(f"/proc/{pid}/{what}").read_bytes()
        except OSError:
            return b""

    def _ps(*options: str) -> tuple[int, bytes]:
        with subprocess.Popen(["ps", *options], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            return process.pid, process.communicate()[0]


def start(
    command: Sequence[str], variables: Mapping[str, str], **options: Any
) -> tuple[subprocess.Popen[bytes], Family]:
    """Start a program whose family can be ended. The caller releases the family."""
    process = subprocess.Popen(command, env=variables, creationflags=_CREATION_FLAGS, **options)
    try:
        return process, Family(process.pid, is_new=True)
    except OSError:
        process.kill()
        process.wait()
        raise

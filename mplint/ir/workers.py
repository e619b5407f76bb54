"""Lowers files in other processes while the analysis goes on.

The workers are plain subprocesses. Unlike `multiprocessing` they need no guard in the caller's script,
may be started from a daemon, and fork nothing.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import subprocess
import sys
import threading
from collections import OrderedDict
from pathlib import Path
from typing import Any, NamedTuple

from mplint.ir.pieces import Pieces
from mplint.ir.stack import with_deep_stack

_START = "from mplint.ir.workers import serve; serve()"
#: Files go out in batches, as the thread that feeds a worker seldom gets the interpreter's lock.
_BATCH_CHARACTERS = 400_000


class Job(NamedTuple):
    text: str
    #: The numbers of the pieces to lower, once the file is summarised.
    pieces: list[int]


class Workers:
    def __init__(self, count: int) -> None:
        self._changed = threading.Condition()
        self._waiting: OrderedDict[Path, Job] = OrderedDict()
        self._running: set[Path] = set()
        self._done: dict[Path, bytes] = {}
        self._closed = False
        self._processes: list[subprocess.Popen[bytes]] = []
        # -P keeps the checked folder off the import path, where it could stand in for a module.
        command = [sys.executable, "-P", "-c", _START]
        for _ in range(count):
            with contextlib.suppress(OSError):
                pipe = subprocess.PIPE
                process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
                self._processes.append(process)
                threading.Thread(target=self._feed, args=(process,), daemon=True).start()

    def submit(self, jobs: dict[Path, Job]) -> None:
        """They are begun from the last, so that the workers and their caller meet in the middle."""
        with self._changed:
            for path, job in jobs.items():
                if path not in self._running and path not in self._done:
                    self._waiting[path] = job
                    self._waiting.move_to_end(path, last=False)
            self._changed.notify_all()

    def take(self, path: Path) -> bytes | None:
        """The encoded facts. None if no worker began the file, or it failed there: the caller lowers it then."""
        with self._changed:
            self._waiting.pop(path, None)
            self._changed.wait_for(lambda: path not in self._running)
            return self._done.pop(path, b"").replace(b"\0", b"\n") or None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for process in self._processes:
            process.kill()
            process.wait()

    def _feed(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        with contextlib.suppress(OSError), process.stdin, process.stdout:
            alive = bool(process.stdout.readline())
            while alive and (batch := self._next_batch()):
                replies = []
                try:
                    process.stdin.write(json.dumps(list(batch.values())).encode() + b"\n")
                    process.stdin.flush()
                    reply = process.stdout.readline()
                    alive = reply.endswith(b"\n")
                    replies = reply[:-1].split(b"\t") if alive else []
                finally:
                    with self._changed:
                        self._done.update(zip(batch, replies, strict=False))
                        self._running.difference_update(batch)
                        self._changed.notify_all()

    def _next_batch(self) -> dict[Path, Job]:
        batch: dict[Path, Job] = {}
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            share = sum(len(job.text) for job in self._waiting.values()) // (len(self._processes) + 2)
            room = min(share + 1, _BATCH_CHARACTERS)
            while self._waiting and not self._closed and room > 0:
                path, batch[path] = self._waiting.popitem(last=False)
                room -= len(batch[path].text)
            self._running.update(batch)
        return batch


def serve() -> None:
    """For each line, a JSON list of jobs, write one line with the facts of each, separated by tabs."""
    importlib.import_module("mplint.ir.parse")  # before saying that it is ready

    def encode(job: list[Any]) -> bytes:
        text, numbers = job
        pieces = Pieces(Path(), text, will_save=True)
        pieces.prepare(numbers)
        return pieces.saved().replace(b"\n", b"\0")

    def loop() -> None:
        sys.stdout.buffer.write(b"\n")
        sys.stdout.flush()
        for line in sys.stdin.buffer:
            sys.stdout.buffer.write(b"\t".join(map(encode, json.loads(line))) + b"\n")
            sys.stdout.flush()
            gc.collect(0)  # facts are cyclic, and the collector is off

    with_deep_stack(loop)

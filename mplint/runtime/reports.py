"""Collects the diagnoses that a program's processes have left in the hook's folder."""

from __future__ import annotations

import contextlib
import math
import time
from pathlib import Path

from .protocol import FATAL, FROM_RANK, REPORT_SUFFIX


class Reports:
    """Workers and ranks repeat each other, so each fault is given out once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seen: set[str] = set()
        #: Each text with the time of its arrival.
        self._waiting: list[tuple[float, str]] = []
        self.is_fatal = False

    def __bool__(self) -> bool:
        return bool(self._seen)

    def collect(self) -> None:
        for path in sorted(self._folder.glob(f"*{REPORT_SUFFIX}")):
            # On Windows a virus scanner may hold a new file; it is read again next time.
            with contextlib.suppress(PermissionError):
                verdict, key, text = path.read_text(encoding="utf-8").split("\n", 2)
                self.is_fatal |= verdict == FATAL
                if key not in self._seen:
                    self._seen.add(key)
                    self._waiting.append((math.inf if verdict == FROM_RANK else time.monotonic(), text))
                path.unlink()

    def take(self, older_than_s: float = -math.inf) -> list[str]:
        """Those of ranks are never old: they are given out only with all the others."""
        due = [one for one in self._waiting if time.monotonic() - one[0] >= older_than_s]
        self._waiting = [one for one in self._waiting if one not in due]
        return [text for _, text in due]

"""Watches over a running program: passes signals on, stops it when it cannot end, and says what went wrong."""

from __future__ import annotations

import contextlib
import math
import signal
import subprocess
import sys
import time
from pathlib import Path

from . import costs, hangs
from .processes import Family
from .protocol import STOPPED_MARKER
from .records import Journals, Sighting
from .reports import Reports
from .signals import Caught
from .standing import Standing, State, standings

#: As with timeout(1).
TIMED_OUT = 124
_POLL_S = 0.1
#: A diagnosis waits this long for the program to end, so that it comes after the traceback.
_HOLD_BACK_S = 10.0
#: An interrupt sent to the whole process group has reached the program too, and should not reach it twice.
_INTERRUPT_DELAY_S = 1.0
#: How long an interrupted program has to end before it is looked at again.
_GRACE_S = 3.0
#: A signal sent to a whole group may reach the program this much earlier than us.
_SIGNAL_SPREAD_S = 0.5
#: Between the two looks that tell a waiting process from a busy one.
_STILLNESS_S = 0.5


def _say(text: str) -> None:
    print(f"\nmplint run: {text}", file=sys.stderr, flush=True)


class Supervisor:
    def __init__(self, process: subprocess.Popen[bytes], family: Family, folder: Path, show_costs: bool | None) -> None:
        """With `show_costs` None, only notable costs are shown, and only if all went well."""
        self._process = process
        self._family = family
        self._folder = folder
        self._show_costs = show_costs
        self._reports = Reports(folder)
        self._journals = Journals(folder)
        #: The signals that the program is owed, each with the time at which to send it.
        self._owed: list[tuple[float, int]] = []
        #: The signal that asked the program to end, and when to see whether it can.
        self._interrupt: int | None = None
        self._look_again_at = math.inf
        #: Where the processes stood at the time-out or the interrupt, until that is printed.
        self._picture: str | None = None

    def run(self, caught: list[Caught], limit_s: float) -> int:
        """The status to exit with; minus the number of a signal that ended the program."""
        deadline = time.monotonic() + limit_s
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_POLL_S)
            self._reports.collect()
            if self._reports.is_fatal:
                return self._stop(1, ", which could wait for ever after this")
            while caught:
                self._receive(caught.pop(0))
            if (status := self._process.poll()) is not None:
                return self._finish(status)
            if time.monotonic() >= deadline:
                self._picture = hangs.describe(f"the program has not ended after {limit_s:g} s", self._look_twice())
                return self._stop(TIMED_OUT, "")
            if self._interrupt and time.monotonic() >= self._look_again_at:
                self._look_again_at = math.inf
                if (verdict := hangs.verdict_on(self._look_twice())) and verdict.is_certain:
                    return self._stop(-self._interrupt, ", which could not end")
                self._show_picture()
            for text in self._reports.take(older_than_s=_HOLD_BACK_S):
                _say(text)
            for due in [one for one in self._owed if one[0] <= time.monotonic()]:
                self._owed.remove(due)
                self._process.send_signal(due[1])

    def _receive(self, caught: Caught) -> None:
        if caught.number in (signal.SIGINT, signal.SIGTERM) and self._picture is None:
            processes = standings(self._look(signalled_at=caught.at - _SIGNAL_SPREAD_S))
            cause = "was interrupted" if caught.number == signal.SIGINT else "was told to end"
            self._picture = hangs.describe(f"where the program stood when it {cause}", processes) if processes else None
            self._interrupt, self._look_again_at = caught.number, time.monotonic() + _GRACE_S
        if caught.is_owed:
            delay = _INTERRUPT_DELAY_S if caught.number == signal.SIGINT else 0
            self._owed.append((time.monotonic() + delay, caught.number))

    def _look(self, signalled_at: float | None = None) -> list[Sighting]:
        self._family.adopt(self._journals.pids(), str(self._folder))
        return self._journals.look(self._family.members(), signalled_at)

    def _look_twice(self) -> list[Standing]:
        earlier = self._look()
        time.sleep(_STILLNESS_S)
        return standings(self._look(), earlier)

    def _end_family(self) -> None:
        (self._folder / STOPPED_MARKER).touch()
        self._family.adopt(self._journals.pids(), str(self._folder))
        self._family.end()
        self._process.wait()

    def _stop(self, status: int, reason: str) -> int:
        self._end_family()
        self._sum_up(went_well=False)
        print(f"mplint run: stopped the program{reason}", file=sys.stderr, flush=True)
        return status

    def _finish(self, status: int) -> int:
        if status != 0 or self._interrupt:
            self._end_family()
        if status != 0 and not self._interrupt:
            ranks = [one for one in standings(self._look()) if one.rank is not None]
            verdict = hangs.verdict_on(ranks)
            if verdict and verdict.is_certain and any(one.state is State.GAVE_UP for one in ranks):
                self._picture = hangs.describe("a collective has failed", ranks)
        self._sum_up(went_well=status == 0)
        if not self._journals.pids():
            _say("nothing was checked: no Python 3.11 or newer was started with PYTHONPATH as it was given")
        return status

    def _sum_up(self, *, went_well: bool) -> None:
        self._reports.collect()
        wants_costs = went_well and not self._reports if self._show_costs is None else self._show_costs
        if wants_costs and (text := costs.describe(self._journals.records(), everything=bool(self._show_costs))):
            _say(text)
        self._show_picture()
        for text in self._reports.take():
            _say(text)

    def _show_picture(self) -> None:
        if self._picture:
            _say(self._picture)
        self._picture = None

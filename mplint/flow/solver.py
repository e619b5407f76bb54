"""Memoises queries that may depend on each other in cycles, and runs them to a fixed point.

A query returns a dict whose keys only ever grow. It is first computed in place; if it read an answer
that grows later, a worklist computes it again.
"""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from mplint.flow.values import UNKNOWN, Constant, Gap, Term

#: New queries that one question from outside may start. Past this, answers are unknown.
MAX_WORK = 40_000
#: Answers that one query keeps.
MAX_ANSWERS = 200
MAX_CONSTANTS = 24
#: Deeper queries wait on the worklist, so that a long chain costs no stack.
_MAX_NESTING = 600


class _Cell:
    __slots__ = ("answers", "key", "queued", "readers", "round")

    def __init__(self, key: tuple[Any, ...], round_: int) -> None:
        self.key = key
        self.round = round_
        self.answers: dict[Any, Any] = {}
        self.readers: dict[_Cell, None] = {}
        self.queued = False


class Solver:
    def __init__(self) -> None:
        self._cells: dict[tuple[Any, ...], _Cell] = {}
        self._running: list[_Cell] = []
        self._worklist: deque[_Cell] = deque()
        self._round = 0
        self._work = 0
        #: The keys of the questions that ran into `MAX_WORK`.
        self.cut_short: list[tuple[Any, ...]] = []

    def ask(self, key: tuple[Any, ...], gives_values: bool) -> dict[Any, Any]:
        """The answers of `key[0](*key[1:])`. The caller must not change them."""
        cell = self._cells.get(key)
        running = self._running
        if cell is None:
            if not running:
                return self._solve(key)
            self._work += 1
            if self._work > MAX_WORK:
                return {UNKNOWN: None} if gives_values else {}
            cell = self._cells[key] = _Cell(key, self._round)
            if len(running) < _MAX_NESTING:
                self._compute(cell)
            else:
                self._queue(cell)
        if running and cell.round == self._round:
            cell.readers[running[-1]] = None
        return cell.answers

    def _solve(self, key: tuple[Any, ...]) -> dict[Any, Any]:
        self._round += 1
        self._work = 0
        root = self._cells[key] = _Cell(key, self._round)
        self._compute(root)
        while self._worklist:
            cell = self._worklist.popleft()
            cell.queued = False
            self._work += 1
            if self._work < 2 * MAX_WORK:
                self._compute(cell)
        if self._work > MAX_WORK:
            self.cut_short.append(key)
        return root.answers

    def _queue(self, cell: _Cell) -> None:
        if not cell.queued:
            cell.queued = True
            self._worklist.append(cell)

    def _compute(self, cell: _Cell) -> None:
        self._running.append(cell)
        try:
            answers = cell.key[0](*cell.key[1:])
        finally:
            self._running.pop()
        old = cell.answers
        if old:
            answers = {**old, **{answer: detail for answer, detail in answers.items() if answer not in old}}
        if len(answers) > MAX_CONSTANTS:
            answers = _capped(answers)
        if len(answers) > len(old):
            cell.answers = answers
            for reader in cell.readers:
                self._queue(reader)


def _capped(answers: dict[Any, Any]) -> dict[Any, Any]:
    kept: dict[Any, Any] = {}
    constants = 0
    for answer, detail in answers.items():
        is_constant = isinstance(answer, Constant | Term)
        constants += is_constant
        if is_constant and constants > MAX_CONSTANTS:
            kept.setdefault(UNKNOWN, None)
        elif len(kept) < MAX_ANSWERS or isinstance(answer, Gap):
            kept[answer] = detail
    return kept


class _HasSolver(Protocol):
    @property
    def solver(self) -> Solver: ...


P = ParamSpec("P")
S = TypeVar("S", bound=_HasSolver)
R = TypeVar("R", bound=dict[Any, Any])


def query(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """Make a method a query of its object's solver. Its arguments are positional and hashable."""
    gives_values = method.__annotations__["return"] == "Values"

    @functools.wraps(method)
    def ask(self: S, /, *arguments: P.args, **_: P.kwargs) -> Any:
        return self.solver.ask((method, self, *arguments), gives_values)

    return ask

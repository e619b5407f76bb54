"""Memoises queries that may depend on each other in cycles, and runs them to a fixed point.

A query returns a dict whose keys only ever grow. It is first computed in place; if it read an answer
that grows later, a worklist computes it again.

Work is limited by *reach*: how many searches of the project may be nested, as when finding a method's
callers needs the callers of the function that made its receiver. An answer that ran out of reach is
remembered as such, and computed again if it is asked for with more.
"""

from __future__ import annotations

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

from mplint.flow.values import (
    UNKNOWN,
    Bound,
    Class,
    Constant,
    Container,
    Frame,
    Function,
    Gap,
    Instance,
    Object,
    Tensor,
    Term,
    Value,
)

FULL_REACH, SHORT_REACH = 3, 1
#: By reach, the queries that one question from outside may compute. Past that, answers are unknown.
MAX_WORK = {FULL_REACH: 20_000, SHORT_REACH: 200}
#: Those of them that may go into searches. Each new search may still compute a few, as a long chain of calls needs.
MAX_SEARCH_WORK, MIN_SEARCH_WORK = 1_000, 12
#: The same for a whole part of a project, by its size. Past that, every question gets the smaller limit.
BASE_BUDGET, BYTES_PER_QUERY = 30_000, 2_000
#: Answers that one query keeps: of frames and nodes, and of values.
MAX_ANSWERS, MAX_VALUES = 2_000, 120
MAX_CONSTANTS = 16
#: Of objects that are made at one place but in different frames.
MAX_ALIKE = 5
#: Deeper queries wait on the worklist, so that a long chain costs no stack.
_MAX_NESTING = 600


class _Cell:
    __slots__ = ("answers", "is_cut", "key", "queued", "reach", "readers", "round")

    def __init__(self, key: tuple[Any, ...]) -> None:
        self.key = key
        self.round = self.reach = -1
        self.is_cut = True
        self.answers: dict[Any, Any] = {}
        self.readers: dict[_Cell, None] = {}
        self.queued = False


class Solver:
    def __init__(self, source_bytes: int) -> None:
        self._budget = BASE_BUDGET + source_bytes // BYTES_PER_QUERY
        self._cells: dict[tuple[Any, ...], _Cell] = {}
        self._running: list[_Cell] = []
        self._worklist: deque[_Cell] = deque()
        self._round = 0
        self._reach = FULL_REACH
        self._work_left = self._search_work_left = 0
        #: Queries computed so far.
        self.spent = 0
        #: The keys of the questions that ran into `MAX_WORK` at full reach.
        self.cut_short: list[tuple[Any, ...]] = []
        #: Those of the queries that had more answers than they keep.
        self.overflowed: dict[tuple[Any, ...], None] = {}

    @contextlib.contextmanager
    def glancing(self) -> Iterator[None]:
        """For the many questions of which few matter, such as what each call in a worker calls."""
        reach, self._reach = self._reach, SHORT_REACH
        try:
            yield
        finally:
            self._reach = reach

    @property
    def is_over_budget(self) -> bool:
        return self.spent > self._budget

    @property
    def is_glancing(self) -> bool:
        return self._reach == SHORT_REACH

    @property
    def is_searching(self) -> bool:
        """Whether the running query serves a search, as opposed to following a value."""
        return bool(self._running) and self._running[-1].reach < FULL_REACH

    def mark_cut(self) -> None:
        """The query that is running has left something out, and may do better with more reach."""
        if self._running:
            self._running[-1].is_cut = True

    def ask(self, key: tuple[Any, ...], cost: int, gives_values: bool) -> dict[Any, Any]:
        """The answers of `key[0](*key[1:])`. The caller must not change them."""
        cell = self._cells.get(key)
        running = self._running
        reach = (running[-1].reach if running else self._reach) - cost
        if cell is None or (cell.is_cut and cell.reach < reach):
            if cost and reach == FULL_REACH - 1:
                self._search_work_left = max(self._search_work_left, MIN_SEARCH_WORK)
            if running and (reach < 0 or self._work_left <= 0 or (reach < FULL_REACH and self._search_work_left <= 0)):
                running[-1].is_cut = True
                return cell.answers if cell else {UNKNOWN: None} if gives_values else {}
            if cell is None:
                cell = self._cells[key] = _Cell(key)
            cell.reach, cell.is_cut = reach, False
            if not running:
                self._solve(cell)
            elif len(running) < _MAX_NESTING:
                self._compute(cell)
            else:
                cell.round = self._round
                self._queue(cell)
        if running:
            reader = running[-1]
            reader.is_cut |= cell.is_cut
            if cell.round == self._round:
                cell.readers[reader] = None
        return cell.answers

    def _solve(self, root: _Cell) -> None:
        self._round += 1
        is_brief = self.is_over_budget or self.is_glancing
        limit = MAX_WORK[SHORT_REACH] if is_brief else MAX_WORK[FULL_REACH]
        self._work_left = limit = limit // 3 if self.is_glancing and self.is_over_budget else limit
        self._search_work_left = MAX_SEARCH_WORK
        self._compute(root)
        while self._worklist:
            cell = self._worklist.popleft()
            cell.queued = False
            if self._work_left > -limit:
                self._compute(cell)
            else:
                cell.is_cut = root.is_cut = True
        self.spent += limit - self._work_left
        if self._work_left <= 0 and self._reach == FULL_REACH:
            self.cut_short.append(root.key)

    def _queue(self, cell: _Cell) -> None:
        if not cell.queued:
            cell.queued = True
            self._worklist.append(cell)

    def _compute(self, cell: _Cell) -> None:
        self._work_left -= 1
        self._search_work_left -= cell.reach < FULL_REACH
        if cell.round != self._round:
            cell.round, cell.readers = self._round, {}
        self._running.append(cell)
        try:
            answers = cell.key[0](*cell.key[1:])
        finally:
            self._running.pop()
        old = cell.answers
        if old:
            if not (new := {answer: detail for answer, detail in answers.items() if answer not in old}):
                return
            answers = old | new
        if len(answers) > MAX_ALIKE:
            offered, answers = len(answers), _capped(answers)
            if MAX_VALUES <= len(answers) < offered and cell.reach == FULL_REACH:
                self.overflowed[cell.key] = None
        if len(answers) > len(old):
            cell.answers = answers
            for reader in cell.readers:
                self._queue(reader)


def _capped(answers: dict[Any, Any]) -> dict[Any, Any]:
    kept: dict[Any, Any] = {}
    alike: dict[object, int] = {}
    for answer, detail in answers.items():
        kind, most = _kind(answer)
        alike[kind] = count = alike.get(kind, 0) + 1
        if count <= most and (
            len(kept) < MAX_VALUES or kind is Gap or (len(kept) < MAX_ANSWERS and _is_spared(answer))
        ):
            kept[answer] = detail
        elif kind is Constant:
            kept.setdefault(UNKNOWN, None)
    return kept


def _is_spared(answer: Any) -> bool:
    """Functions that pickle cannot name are what the rules look for, and a family of classes is kept whole."""
    if type(answer) is Function:
        return answer.scope.kind == "lambda" or answer.scope.enclosing_function is not None
    return type(answer) in (Class, Bound) or not isinstance(answer, Value)


def _kind(answer: Any) -> tuple[object, int]:
    """What makes answers alike, and how many such to keep."""
    kind = type(answer)
    if kind is Instance:
        return (answer.cls.scope, answer.call and answer.call.site), MAX_ALIKE
    if kind is Container or kind is Object:
        return (answer[0], answer.call.site), MAX_ALIKE
    if kind is Constant or kind is Term:
        return Constant, MAX_CONSTANTS
    if kind is Function or kind is Tensor:
        return answer[0], MAX_ALIKE
    if kind is Bound:
        return answer.function.scope, 2 * MAX_ALIKE
    if kind is Frame and answer.call:
        return (answer.scope, answer.call.site), 4 * MAX_ALIKE
    return kind, MAX_ANSWERS


class _HasSolver(Protocol):
    @property
    def solver(self) -> Solver: ...


P = ParamSpec("P")
S = TypeVar("S", bound=_HasSolver)
R = TypeVar("R", bound=dict[Any, Any])


def query(method: Callable[Concatenate[S, P], R], cost: int = 0) -> Callable[Concatenate[S, P], R]:
    """Make a method a query of its object's solver. Its arguments are positional and hashable."""
    gives_values = method.__annotations__["return"] == "Values"

    @functools.wraps(method)
    def ask(*arguments: Any) -> Any:
        return arguments[0].solver.ask((method, *arguments), cost, gives_values)

    return cast("Callable[Concatenate[S, P], R]", ask)


def searching_query(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """A query that searches the project, and so uses up reach."""
    return query(method, 1)

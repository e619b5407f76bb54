"""Memoises queries that may depend on each other in cycles, and runs them to a fixed point.

A *question* is a query from outside, or a search. It may read only so many frames, and an answer from memory costs it
the frames that were read for that answer. What a limit has touched is not shared. So a question gets as far whichever
others came before it.
"""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from mplint.flow.answers import MAX_ALIKE, MAX_VALUES, capped
from mplint.flow.values import (
    UNKNOWN,
    Frame,
)

THOROUGH, GLANCE = 3, 1
#: By effort, the frames that one question may read. A search has one less effort than the query that starts it.
MAX_FRAMES = (30, 100, 400, 400)
#: The same for a glance. Searches of its effort get more, as they serve a thorough question.
MAX_GLANCED = 60
#: A search costs its asker one frame for so many that it has read, and never more than the second number.
_SEARCH_DISCOUNT, _DEAREST_SEARCH = 2, 100
#: How often one query of a cycle is computed.
_MAX_ROUNDS = 6
#: Queries inside each other that the stack has room for.
_MAX_NESTING = 8_000

_NOTHING_READ: frozenset[object] = frozenset()


class _Question:
    __slots__ = ("limit", "nesting", "read")

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.read: set[object] = set()
        self.nesting = 0

    def is_spent(self, frame: Frame | None) -> bool:
        """The functions that were begun may still resolve their names, and enter those that make a lambda or the like.

        A plain chain of calls has no limit.
        """
        scope, limit = frame and frame.scope, self.limit
        if scope and (scope.makes_local or not scope.is_function):
            limit += limit // 2 if scope.is_function else limit
        return len(self.read) >= max(limit, 3 * (self.nesting - self.limit // 8)) or self.nesting > _MAX_NESTING


class _Cell:
    """One query's answer, for the efforts from `least` to `most`."""

    __slots__ = (
        "answers",
        "depth",
        "effort",
        "frame",
        "is_cut",
        "is_private",
        "is_stale",
        "key",
        "least",
        "most",
        "needed",
        "oldest",
        "question",
        "readers",
        "reads",
        "rounds",
    )

    def __init__(self, key: tuple[Any, ...], effort: int, reads: frozenset[object], question: _Question) -> None:
        self.key = key
        #: The frame that it is about, or else that of its first asker.
        self.frame: Frame | None = None
        self.answers: dict[Any, Any] = {}
        self.effort = self.least = self.most = effort
        #: The least effort that gets as far. If `is_cut`, more than this one's may get further.
        self.needed, self.is_cut = 0, False
        self.reads = reads
        #: The question that it was computed for, and whether it holds for that one only.
        self.question, self.is_private = question, False
        #: While the answer may still grow: its place among such cells, and the first of them that it depends on.
        self.depth = self.oldest = -1
        self.readers: list[_Cell] | None = None
        self.is_stale, self.rounds = False, 0


class Solver:
    def __init__(self) -> None:
        self._cells: dict[tuple[Any, ...], list[_Cell]] = {}
        self._questions: dict[tuple[tuple[Any, ...], int], _Cell] = {}
        #: For each search, what stands for it among the frames that its askers have read.
        self._fares: dict[object, list[object]] = {}
        self._settled: dict[tuple[Any, ...], dict[Any, Any]] = {}
        self._asker: _Cell | None = None
        self._unfinished: list[_Cell] = []
        self._effort = THOROUGH
        self._counted: set[object] | None = None
        #: The keys of the thorough questions that ran into `MAX_FRAMES`.
        self.cut_short: dict[tuple[Any, ...], None] = {}
        #: Those of the queries that had more answers than they keep.
        self.overflowed: dict[tuple[Any, ...], None] = {}

    def glancing(self) -> contextlib.AbstractContextManager[None]:
        """For the many questions of which few matter, such as what each call in a worker calls."""
        return self._with_effort(GLANCE)

    def thorough(self) -> contextlib.AbstractContextManager[None]:
        """For an answer that is kept, and so must not depend on whether a glance asked for it first."""
        return self._with_effort(THOROUGH)

    @contextlib.contextmanager
    def _with_effort(self, effort: int) -> Iterator[None]:
        before, self._effort = self._effort, effort
        try:
            yield
        finally:
            self._effort = before

    @property
    def effort(self) -> int:
        return self._asker.effort if self._asker else self._effort

    def allowance(self, by_effort: Sequence[int], wanted: int) -> int:
        """How much of something the running query may have."""
        effort, asker = self.effort, self._asker
        allowed = by_effort[effort]
        if asker and wanted > allowed:
            asker.is_cut = True
        elif asker:
            asker.needed = max(asker.needed, next(least for least, most in enumerate(by_effort) if most >= wanted))
        return allowed

    def charge(self, what: object, frames: int) -> None:
        """Count the reading of something else, such as a file, as that of so many frames."""
        fares = self._fares.setdefault(what, [what])
        fares += (object() for _ in range(frames - len(fares)))
        fare = frozenset(fares[:frames])
        if self._asker:
            self._asker.question.read |= fare
            _add_reads(self._asker, fare)
        elif self._counted is not None:
            self._counted |= fare

    def widen(self, frames: int) -> None:
        """Let the running search read this many more frames. Only the search's own method may call this."""
        assert self._asker
        question = self._asker.question
        question.limit = max(question.limit, len(question.read) + frames)

    def ask(self, key: tuple[Any, ...], frame: Frame | None, gives_values: bool) -> dict[Any, Any]:
        """The answers of `key[0](*key[1:])`. The caller must not change them."""
        asker = self._asker
        if asker is None:
            return self._from_outside(key, frame, self._effort)
        question = asker.question
        token = frame.alone if frame else frozenset([key])
        if not token <= question.read and question.is_spent(frame or asker.frame):
            asker.is_private = True
            return {UNKNOWN: None} if gives_values else {}
        cell = self._cell(key, frame or asker.frame, token, asker.effort, question)
        if cell.depth >= 0:
            asker.oldest = min(asker.oldest, cell.oldest)
            cell.readers = [asker] if cell.readers is None else [*cell.readers, asker]
        if cell.needed > asker.needed:
            asker.needed = cell.needed
        if cell.is_cut:
            asker.is_cut = True
        if cell.is_private:
            asker.is_private = True
        elif cell.reads is not asker.reads:
            _add_reads(asker, cell.reads)
        return cell.answers

    def search(self, key: tuple[Any, ...]) -> dict[Any, Any]:
        """The same for a search, which is a question of its own."""
        asker, effort = self._asker, self.effort - 1
        if asker is None:
            return self._from_outside(key, None, effort)
        if effort < 0:
            asker.is_cut = True
            return {}
        if key not in asker.question.read and asker.question.is_spent(asker.frame):
            asker.is_private = True
            return {}
        cell = self._answer(key, None, effort)
        self.charge(key, 1 + min(max(len(cell.reads) - 8, 0) // _SEARCH_DISCOUNT, _DEAREST_SEARCH))
        asker.is_cut |= cell.is_cut
        asker.needed = max(asker.needed, cell.needed + 1)
        return cell.answers

    def settle(self, key: tuple[Any, ...]) -> dict[Any, Any]:
        """The same for a fact that no limit of its asker may spoil. While it is worked out, it is empty."""
        if key not in self._settled:
            self._settled[key] = {}
            self._settled[key] = self._answer(key, None, THOROUGH - 1).answers
        return self._settled[key]

    @contextlib.contextmanager
    def counting(self) -> Iterator[set[object]]:
        """Collects what the questions that are asked meanwhile read."""
        before, self._counted = self._counted, set()
        try:
            yield self._counted
        finally:
            self._counted = before

    def _from_outside(self, key: tuple[Any, ...], frame: Frame | None, effort: int) -> dict[Any, Any]:
        outcome = self._answer(key, frame, effort)
        if self._counted is not None:
            self._counted |= outcome.reads
        return outcome.answers

    def _answer(self, key: tuple[Any, ...], frame: Frame | None, effort: int) -> _Cell:
        """The outcome of a question."""
        outcome = self._questions.get((key, effort))
        if outcome is None:
            question = _Question(MAX_GLANCED if effort == GLANCE and not self._asker else MAX_FRAMES[effort])
            cell = self._cell(key, frame, frame.alone if frame else frozenset([key]), effort, question)
            outcome = self._questions[key, effort] = _Cell(key, effort, cell.reads, question)
            outcome.answers, outcome.is_cut = cell.answers, cell.is_cut or cell.is_private
            if cell.is_private:
                # Its work serves no other question, so it counts again for each.
                outcome.reads = frozenset(question.read if self._asker else ((key, read) for read in question.read))
                self.cut_short.update({key: None} if effort == THOROUGH else {})
            outcome.needed = max(cell.needed, min(bisect.bisect(MAX_FRAMES, len(outcome.reads)), effort))
            question.read.clear()
        return outcome

    def _cell(
        self, key: tuple[Any, ...], frame: Frame | None, reads: frozenset[object], effort: int, question: _Question
    ) -> _Cell:
        """One from memory only serves if the question could have afforded to compute it."""
        cells, read = self._cells.get(key), question.read
        if cells is None:
            cells = self._cells[key] = []
        for cell in cells:
            if cell.least <= effort <= cell.most:
                if cell.question is question:
                    return cell
                if not cell.is_private and cell.depth < 0:
                    if cell.reads <= read:
                        return cell
                    room = question.limit - len(read)
                    if len(cell.reads) < room or (room > 0 and len(cell.reads - read) < room):
                        read |= cell.reads
                        return cell
        cell = _Cell(key, effort, reads, question)
        cell.frame = frame
        if cells:
            cells[:] = [
                other
                for other in cells
                if not (other.is_private and other.effort == effort) and not _is_replaced(other, cells[-1])
            ]
        cells.append(cell)
        read |= reads
        cell.depth = cell.oldest = len(self._unfinished)
        self._unfinished.append(cell)
        self._compute(cell)
        if cell.oldest == cell.depth:
            self._finish(cell)
        return cell

    def _compute(self, cell: _Cell) -> None:
        asker, self._asker = self._asker, cell
        cell.question.nesting += 1
        try:
            answers = cell.key[0](*cell.key[1:])
        finally:
            self._asker = asker
            cell.question.nesting -= 1
        old = cell.answers
        if old:
            if not (new := {answer: detail for answer, detail in answers.items() if answer not in old}):
                return
            answers = old | new
        if len(answers) > MAX_ALIKE:
            offered, answers = len(answers), capped(answers)
            if MAX_VALUES <= len(answers) < offered and cell.effort == THOROUGH:
                self.overflowed[cell.key] = None
        if len(answers) > len(old):
            cell.answers = answers
            for reader in cell.readers or ():
                reader.is_stale = True
            cell.readers = None

    def _finish(self, head: _Cell) -> None:
        """Run the cycle that begins at this cell, if there is one, to its fixed point."""
        unfinished = self._unfinished
        while stale := [cell for cell in unfinished[head.depth :] if cell.is_stale]:
            for cell in reversed(stale):
                cell.is_stale = False
                cell.rounds += 1
                if cell.rounds < _MAX_ROUNDS:
                    self._compute(cell)
                head.oldest = min(head.oldest, cell.oldest)
            if head.oldest < head.depth:
                return  # it has turned out to be part of a larger one
        cycle = unfinished[head.depth :]
        del unfinished[head.depth :]
        for cell in cycle[1:]:
            _add_reads(head, cell.reads)
            head.is_cut, head.is_private = head.is_cut or cell.is_cut, head.is_private or cell.is_private
            head.needed = max(head.needed, cell.needed)
        for cell in cycle:
            cell.reads, cell.needed, cell.is_cut, cell.is_private = (
                head.reads,
                head.needed,
                head.is_cut,
                head.is_private,
            )
            cell.depth, cell.readers = -1, None
            if not (head.is_cut or head.is_private):
                cell.least, cell.most = head.needed, THOROUGH


def _is_replaced(cell: _Cell, newer: _Cell) -> bool:
    """Each question that cannot afford an answer from memory may still compute it again. One copy is enough."""
    if cell is newer or any(each.is_private or each.depth >= 0 for each in (cell, newer)):
        return False
    return newer.least <= cell.least and cell.most <= newer.most and newer.reads <= cell.reads


def _add_reads(cell: _Cell, reads: frozenset[object]) -> None:
    if not cell.is_private and not reads <= cell.reads:
        cell.reads = reads if cell.reads <= reads else cell.reads | reads

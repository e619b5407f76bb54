"""Makes what is known of one file when it is first needed: its summary, the facts of its outline, and each body's."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from pathlib import Path

from mplint.ir.encoding import decode, encode
from mplint.ir.facts import Module, Op, Piece, Scope
from mplint.ir.limits import UnreadableCodeError
from mplint.map.excerpts import excerpt
from mplint.map.summary import ANY, ATTRIBUTES, OUTLINE, STORES, Mark, Summary
from mplint.workspace.footprint import Reading

_SUMMARY = b"summary"
#: The marks of the code that each kind of node comes from.
_MARKS = {
    Op.NAME: (Mark.READ, Mark.TYPE),
    Op.ATTR: (*ATTRIBUTES, Mark.TYPE),
    Op.STORE: STORES,
    Op.BIND: (Mark.BIND,),
    Op.CONST: (Mark.TEXT,),
    Op.IMPORT: (Mark.IMPORT,),
    Op.FUNCTION: (Mark.FUNCTION,),
    Op.CLASS: (Mark.CLASS,),
}


class Pieces:
    def __init__(self, path: Path, text: str, saved: bytes = b"", *, will_save: bool = False) -> None:
        self._path, self._text = path, text
        #: Where it notes what is taken from it.
        self.reading = Reading()
        self._will_save = will_save
        self._encoded: dict[bytes, bytes] = {}
        self.adopt(saved)
        #: By number, the functions whose bodies are still to be lowered.
        self._waiting: dict[int, Scope] = {}
        self._numbers: dict[Scope, int] = {}
        self.has_grown = False
        #: Why a piece could not be lowered. A broken body stays empty.
        self.error: UnreadableCodeError | None = None

    @functools.cached_property
    def summary(self) -> Summary:
        if _SUMMARY in self._encoded:
            return Summary.decode(self._encoded[_SUMMARY])
        from mplint.map.reading import summarise

        summary = summarise(self._text)
        if self._will_save:
            self._encoded[_SUMMARY], self.has_grown = summary.encode(), True
        return summary

    @functools.cached_property
    def module(self) -> Module | None:
        """None if the outline is broken."""
        piece = Piece(Module(self._path, self), None)
        if not self._fill(piece, OUTLINE):
            return None
        numbers = {body.def_row: number for number, body in enumerate(self.summary.bodies, 1)}
        self._waiting = {numbers[scope.body_row]: scope for scope in piece.scopes if scope.body_row}
        self._numbers = {scope: number for number, scope in self._waiting.items()}
        self.reading.words.add(ANY)
        for number in self.summary.pieces_with(ANY, Mark.LOCAL):
            if number in self._waiting:
                self._waiting[number].makes_local = True
        return piece.module

    @functools.cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n")

    def saved(self) -> bytes:
        """All that has been made, in this run and earlier ones."""
        return b"\n".join(map(b" ".join, self._encoded.items()))

    def adopt(self, saved: bytes) -> None:
        """Take in what another run or process has made."""
        self._encoded.update((key, data) for key, _, data in (line.partition(b" ") for line in saved.splitlines()))

    def lacks(self, numbers: Iterable[int]) -> bool:
        """Whether the summary or one of these pieces is still to be made. An outline in use is past helping."""
        if "module" in vars(self):
            return False
        has_summary = _SUMMARY in self._encoded or "summary" in vars(self)
        return not has_summary or any(b"%d" % number not in self._encoded for number in numbers)

    def prepare(self, numbers: list[int]) -> None:
        if self.summary.is_parsed and numbers and self.module:
            for number in filter(self._waiting.__contains__, numbers):
                self.lower(self._waiting[number])

    def lower(self, function: Scope) -> None:
        number, function.body_row = self._numbers[function], 0
        del self._waiting[number]
        self._fill(Piece(function.module, function), number)

    def lower_with(self, word: str, op: Op, beside: str = "") -> None:
        self.reading.words.update((word, beside))
        numbers = self.summary.pieces_with(word, *_MARKS[op]) if self._waiting else []
        if numbers and beside:
            numbers = [number for number in self.summary.pieces_with(beside) if number in numbers]
        for number in filter(self._waiting.__contains__, numbers):
            self.lower(self._waiting[number])

    def lower_stores(self, cls: Scope) -> None:
        for number in self.summary.pieces_with(ANY, Mark.OWN_STORE):
            if number in self._waiting and self._waiting[number].owner is cls:
                self.lower(self._waiting[number])

    def lower_all(self) -> None:
        for function in list(self._waiting.values()):
            self.lower(function)

    def _fill(self, piece: Piece, number: int) -> bool:
        self.reading.pieces.add(number)
        key = b"%d" % number
        if key in self._encoded:
            decode(self._encoded[key], piece)
        else:
            try:
                self._parse(piece, number)
            except UnreadableCodeError as error:
                self.error = self.error or error
                return False
            if self._will_save:
                self._encoded[key], self.has_grown = encode(piece), True
        piece.module.link(piece)
        return True

    def _parse(self, piece: Piece, number: int) -> None:
        from mplint.ir.parse import lower, parse

        left_out = {body.def_row for body in self.summary.bodies} if number == OUTLINE else ()
        try:
            lower(excerpt(self._lines, self.summary, number), piece, left_out)
        except UnreadableCodeError:
            parse(self._text)  # for the file's first error, whichever piece was asked for
            raise

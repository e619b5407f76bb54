"""Makes the facts of one file piece by piece: the outline at once, and each body when it is first needed."""

from __future__ import annotations

from pathlib import Path

from mplint.base.reading import parse_python
from mplint.syntax.encoding import decode, encode
from mplint.syntax.facts import Module, Op, Piece, Scope
from mplint.syntax.limits import UnreadableCodeError
from mplint.syntax.outline import Body, Outline

_OUTLINE_ROW = b"0"


class Pieces:
    """Raises `UnreadableCodeError` if the outline is broken. A broken body stays empty, and sets `error`."""

    def __init__(self, path: Path, text: str, saved: bytes = b"", *, will_save: bool = False) -> None:
        self._text = text
        self._will_save = will_save
        #: By the row of a function's `def`, its encoded body.
        self._encoded = dict(line.split(b" ", 1) for line in saved.splitlines())
        self.has_grown = False
        self.error: UnreadableCodeError | None = None
        self._outline = Outline(text)
        self.module = Module(path, self)
        piece = Piece(self.module, None)
        self._fill(piece, None)
        self._bodies = {body.row: body for body in self._outline.bodies}
        self._functions = {scope.body_row: scope for scope in piece.scopes if scope.body_row}

    def saved(self) -> bytes:
        """All the pieces that have been made, of this run and earlier ones."""
        return b"\n".join(map(b" ".join, self._encoded.items()))

    def lower(self, function: Scope) -> None:
        row, function.body_row = function.body_row, 0
        del self._functions[row]
        try:
            self._fill(Piece(self.module, function), self._bodies[row])
        except UnreadableCodeError as error:
            self.error = self.error or error

    def lower_with(self, word: str, op: Op | None, beside: str = "") -> None:
        for body in self._outline.bodies_with(word, op, beside) if self._functions else ():
            if body.row in self._functions:
                self.lower(self._functions[body.row])

    def lower_stores(self, cls: Scope) -> None:
        for method in cls.children:
            if (
                method.body_row
                and method.params
                and self._outline.may_store(self._bodies[method.body_row], method.params[0].text)
            ):
                self.lower(method)

    def lower_all(self) -> None:
        for function in list(self._functions.values()):
            self.lower(function)

    def verify(self) -> None:
        """Find a syntax error in any body. Python's own parser clears most files at a tenth of the cost."""
        if self._functions and parse_python(self._text) is None:
            self.lower_all()

    def _fill(self, piece: Piece, body: Body | None) -> None:
        row = b"%d" % body.row if body else _OUTLINE_ROW
        if row in self._encoded:
            decode(self._encoded[row], piece)
        else:
            self._parse(piece, body)
            if self._will_save:
                self._encoded[row], self.has_grown = encode(piece), True
        self.module.link(piece)

    def _parse(self, piece: Piece, body: Body | None) -> None:
        from mplint.syntax.parse import lower, parse

        outline = self._outline
        try:
            if body:
                lower(outline.excerpt_of(body), piece)
            else:
                lower(outline.excerpt(), piece, {body.row for body in outline.bodies})
        except UnreadableCodeError:
            parse(self._text)  # for the file's first error, whichever piece was asked for
            raise

"""Converts between offsets into a file's text and the rows, columns and cells of findings."""

from __future__ import annotations

import bisect
import itertools

from mplint.base.finding import Edit, Position
from mplint.fixes.editing.rewrite import DeclinedError, Order, Replacement
from mplint.workspace.source import Source


class Text:
    def __init__(self, source: Source) -> None:
        self._source = source
        #: Always ends with a line end, so that codemods need not think about the last line.
        self.text = source.text if source.text.endswith("\n") else source.text + "\n"
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self.text.split("\n")[:-1])]
        self._cells = {cell.number: cell for cell in source.cells}
        self._cell_starts = {self._starts[cell.first_line - 1] for cell in source.cells}

    def offset(self, position: Position, cell: int | None = None) -> int:
        above, margin = (0, 0) if cell is None else (self._cells[cell].first_line - 1, self._cells[cell].indent)
        return self._starts[above + position.row - 1] + position.column - 1 - margin

    def starts_cell(self, offset: int) -> bool:
        return offset in self._cell_starts

    def edit(self, replacement: Replacement) -> Edit:
        start, end, content = replacement.start, replacement.end, replacement.text
        if start < end and self._follows_added_line_end(end):
            if not content and start and self.text[start - 1] == "\n" and not self.starts_cell(start):
                start -= 1
            end, content = end - 1, content.removesuffix("\n")
        elif (end == len(self.text) or replacement.order is Order.END_OF_BLOCK) and self._follows_added_line_end(end):
            start, end, content = start - 1, end - 1, "\n" + content.removesuffix("\n")
        span = self._source.span_of(start, end)
        if span.cell is not None:
            self._check_notebook_edit(start, end, span.cell)
        return Edit(content, span.start, span.end, span.cell)

    def _follows_added_line_end(self, offset: int) -> bool:
        if not self._cells:
            return offset > len(self._source.text)
        return offset == len(self.text) or self.starts_cell(offset)

    def _check_notebook_edit(self, start: int, end: int, number: int) -> None:
        cell = self._cells[number]
        if any(start < boundary <= end for boundary in self._cell_starts):
            raise DeclinedError("the rewrite would span several cells")
        first, last = (bisect.bisect(self._starts, offset) for offset in (start, end))
        parsed = self.text.split("\n")[first - 1 : last]
        written = cell.text.split("\n")[first - cell.first_line : last - cell.first_line + 1]
        if end == self._starts[last - 1] and not written[-1].startswith("%%"):
            parsed, written = parsed[:-1], written[:-1]
        if cell.indent or parsed != written:
            raise DeclinedError("the rewrite would touch IPython's own syntax")

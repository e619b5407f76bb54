"""The text of one file, and positions in it."""

from __future__ import annotations

import bisect
import functools
from dataclasses import dataclass
from pathlib import Path

from mplint.base.finding import Position, Span
from mplint.base.reading import SourceError, decode_python, decode_text
from mplint.workspace.notebook import Cell, read_notebook

__all__ = ["Source", "SourceError", "load_code", "load_text"]


@dataclass(frozen=True)
class Source:
    path: Path
    #: Decoded, with no BOM and "\n" for every line end. Of a notebook: its code cells, made to parse.
    text: str
    encoding: str = "utf-8"
    is_notebook: bool = False
    cells: tuple[Cell, ...] = ()

    def span(self, line: int, column: int, end_line: int, end_column: int) -> Span:
        """The span of a range of `text`, whose lines count from 1 and columns from 0."""
        if not self.cells:
            return Span(self.path, Position(line, column + 1), Position(end_line, end_column + 1))
        cell = self.cells[max(bisect.bisect_right(self.cells, line, key=lambda cell: cell.first_line) - 1, 0)]
        above, left = cell.first_line - 1, cell.indent + 1
        start, end = Position(line - above, column + left), Position(end_line - above, end_column + left)
        return Span(self.path, start, end, cell.number)

    def span_of(self, start: int, end: int) -> Span:
        """The span of `text[start:end]`."""
        starts = self._line_starts
        line, end_line = bisect.bisect_right(starts, start), bisect.bisect_right(starts, end)
        return self.span(line, start - starts[line - 1], end_line, end - starts[end_line - 1])

    def written(self, cell: int | None = None) -> str:
        """The text of the file, or of one cell, as its author wrote it."""
        return next((found.text for found in self.cells if found.number == cell), self.text)

    def line(self, row: int, cell: int | None = None) -> str:
        """One line as its author wrote it, or "" past the end."""
        lines = self._lines if cell is None else self.written(cell).split("\n")
        return lines[row - 1] if 0 < row <= len(lines) else ""

    def offset(self, line: int, column: int) -> int:
        """The index in `text` of a line (from 1) and column (from 0)."""
        return self._line_starts[min(line, len(self._line_starts)) - 1] + column

    @functools.cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        starts = [0]
        for line in self._lines[:-1]:
            starts.append(starts[-1] + len(line) + 1)
        return starts


def load_code(path: Path, data: bytes) -> Source:
    """A Python file or a notebook."""
    if path.suffix == ".ipynb":
        text, cells = read_notebook(path, data)
        return Source(path, text, is_notebook=True, cells=cells)
    return Source(path, *decode_python(path, data))


def load_text(path: Path, data: bytes) -> Source:
    """Any other file: a config, a launcher or a list of requirements."""
    return Source(path, decode_text(path, data))

"""Cuts a module's text into its outline and the bodies of its functions, which can be parsed apart.

The outline is everything outside the bodies: imports, classes, decorators and signatures.
"""

from __future__ import annotations

from typing import NamedTuple

from mplint.map.summary import OUTLINE, Summary


class Excerpt(NamedTuple):
    """Lines of a module, which parse as a module of their own."""

    text: str
    #: The module's row for each line.
    rows: list[int] | range
    #: Whether Python's own parser has taken the module.
    is_parsed: bool = False


def excerpt(lines: list[str], summary: Summary, piece: int) -> Excerpt:
    if piece == OUTLINE:
        return _outline(lines, summary)
    body = summary.bodies[piece - 1]
    text = "\n".join(["def _():", *lines[body.code_row - 1 : body.last_row], ""])
    return Excerpt(text, range(body.code_row - 1, body.last_row + 3), is_parsed=True)


def _outline(lines: list[str], summary: Summary) -> Excerpt:
    kept: list[str | None] = [*lines]
    for first, last, *_ in summary.blocks:
        line = lines[first - 1]
        kept[first - 1 : last] = [line.removesuffix(line.lstrip()) + "pass", *[None] * (last - first)]
    for row, column, end_row, end_column in summary.fillers:
        before, through = lines[row - 1].encode()[:column].decode(), lines[end_row - 1].encode()[:end_column].decode()
        after = lines[end_row - 1][len(through) :]
        if row == end_row:
            kept[row - 1] = (kept[row - 1] or "")[: len(before)].ljust(len(through)) + after
        else:
            start = (kept[row - 1] or "")[: len(before)]
            kept[row - 1 : end_row] = [start, *[None] * (end_row - row - 1), " " * len(through) + after]
    rows = [row for row, line in enumerate(kept, 1) if line is not None]
    return Excerpt(
        "\n".join(line for line in kept if line is not None), [*rows, rows[-1] + 1, rows[-1] + 2], summary.is_parsed
    )

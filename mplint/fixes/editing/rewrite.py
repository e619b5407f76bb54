"""What a codemod returns: replacements of ranges of one file's text, or a refusal."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


class DeclinedError(Exception):
    """No correct rewrite exists. The message is shown to the user."""


class Order(enum.IntEnum):
    """Of insertions at one place."""

    #: Belongs to the rows above, and so to their cell in a notebook.
    END_OF_BLOCK = enum.auto()
    IMPORT = enum.auto()
    AFTER_IMPORTS = enum.auto()
    SETTING = enum.auto()
    FIRST_BLANK = enum.auto()
    SECOND_BLANK = enum.auto()
    DEFINITION = enum.auto()
    NAMESPACE = enum.auto()
    CODE = enum.auto()


@dataclass(frozen=True)
class Replacement:
    start: int
    end: int
    text: str
    order: Order = Order.CODE


@dataclass(frozen=True)
class Rewrite:
    path: Path
    message: str
    replacements: tuple[Replacement, ...]
    #: How it could change behaviour; "" for a safe rewrite.
    risk: str = ""
    #: A range that no other rewrite may touch in the same round, though this one does not replace all of it.
    claim: tuple[int, int] | None = None

    def conflicts_with(self, other: Rewrite) -> bool:
        if self.path != other.path or self.replacements == other.replacements:
            return False
        shared = set(self.replacements) & set(other.replacements)
        return any(
            start < other_end and other_start < end
            for start, end in self._ranges(shared)
            for other_start, other_end in other._ranges(shared)
        )

    def _ranges(self, shared: set[Replacement]) -> list[tuple[int, int]]:
        ranges = [(item.start, item.end) for item in self.replacements if item not in shared]
        return [*ranges, self.claim] if self.claim else ranges


def blank_rows(offset: int, count: int) -> list[Replacement]:
    """Up to two. Since equal replacements are merged, several fixes can ask for the same rows."""
    return [
        Replacement(offset, offset, "\n", order) for order in (Order.FIRST_BLANK, Order.SECOND_BLANK)[: max(count, 0)]
    ]


def _joined(text: str, following: Replacement) -> str:
    """Names from one module share an import line."""
    prefix, word, name = following.text.partition(" import ")
    last_row = text.removesuffix("\n").rpartition("\n")[2]
    if following.order is Order.IMPORT and word and text.endswith("\n") and last_row.startswith(prefix + word):
        return f"{text[:-1]}, {name}"
    return text + following.text


def merged(replacements: Iterable[Replacement]) -> list[Replacement]:
    """In order and without repeats. Those that touch are joined; one that lies inside another is dropped."""

    def place(item: Replacement) -> tuple[int, bool, int, Order, tuple[bool, str]]:
        import_order = (item.text.startswith("from"), item.text) if item.order is Order.IMPORT else (False, "")
        return item.start, item.end > item.start, -item.end, item.order, import_order

    result: list[Replacement] = []
    for item in sorted(dict.fromkeys(replacements), key=place):
        if not result or item.start > result[-1].end:
            result.append(item)
        elif item.start == result[-1].end:
            result[-1] = Replacement(result[-1].start, item.end, _joined(result[-1].text, item), result[-1].order)
    return result

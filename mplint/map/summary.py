"""The summary of one file: where its function bodies are, and what each of them does with which word."""

from __future__ import annotations

import bisect
import itertools
import json
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple


class Mark(StrEnum):
    """What code does with a word. "Own" attributes are those of a method's `self`."""

    READ = "r"
    CALL = "c"
    #: In an annotation or an `isinstance` test, where nothing is made of it.
    TYPE = "y"
    BASE = "e"
    METACLASS = "M"
    ATTRIBUTE = "a"
    OWN_ATTRIBUTE = "A"
    METHOD_CALL = "m"
    STORE = "s"
    OWN_STORE = "S"
    #: `word[key] = ...`, `word.field = ...` or `word.append(...)`.
    CHANGE = "x"
    #: Assigned outside functions, or declared `global` in one.
    BIND = "b"
    FUNCTION = "f"
    CLASS = "k"
    #: The name that an import takes, and any part of the name of its module.
    IMPORT = "i"
    MODULE = "o"
    KEYWORD = "w"
    TEXT = "t"
    #: A call outside functions and the `__main__` guard. It has no word.
    WORK = "W"
    #: A lambda, or a definition inside a function. It has no word.
    LOCAL = "L"


#: Stands for every word, for `CLASS`, `IMPORT`, `OWN_STORE`, `WORK` and `LOCAL`.
ANY = ""
ATTRIBUTES = Mark.ATTRIBUTE, Mark.OWN_ATTRIBUTE
STORES = Mark.STORE, Mark.OWN_STORE
#: The number of the piece that is outside all bodies.
OUTLINE = 0


class Block(NamedTuple):
    """Whole rows that the outline can do without: the body of a function, or a docstring."""

    first_row: int
    last_row: int
    #: For a body, the row of its `def`, and the first row after its docstring.
    def_row: int = 0
    code_row: int = 0


class Filler(NamedTuple):
    """The later items of a long literal of constants. Columns count bytes, as `ast` does."""

    row: int
    column: int
    end_row: int
    end_column: int


class Summary:
    def __init__(
        self, blocks: list[Block], fillers: list[Filler], pieces: list[str], imports: list[tuple[str, str]]
    ) -> None:
        """`pieces` are the outline's marks and then each body's; none if this Python cannot parse the file."""
        self.blocks = blocks
        self.bodies = [block for block in blocks if block.def_row]
        self.fillers = fillers
        #: The module, with its leading dots, and the name that is taken from it.
        self.imports = imports
        self.is_parsed = bool(pieces)
        self._pieces = pieces
        self._marks = "".join(pieces)
        self._ends = list(itertools.accumulate(map(len, pieces)))
        self._by_word: dict[str, list[tuple[str, int]]] = {}

    def pieces_with(self, word: str, *marks: Mark) -> list[int]:
        """The numbers of the pieces that have the word with one of these marks, or with any."""
        if not self.is_parsed:
            return [OUTLINE]
        found = (piece for mark, piece in self._entries(word) if not marks or mark in marks)
        return list(dict.fromkeys(found))

    def about(self, words: Iterable[str]) -> list[list[tuple[str, int]]]:
        return [sorted(self._entries(word)) for word in sorted(words)]

    def size(self, piece: int) -> int:
        """A measure of the code in it, which comments and layout do not change."""
        return self._pieces[piece].count("\n") if self.is_parsed else 0

    def _entries(self, word: str) -> list[tuple[str, int]]:
        if word not in self._by_word:
            found = self._by_word[word] = []
            start = entry("", word)
            at = self._marks.find(start)
            while at >= 0:
                found.append((self._marks[at + len(start)], bisect.bisect(self._ends, at)))
                at = self._marks.find(start, at + 1)
        return self._by_word[word]

    def encode(self) -> bytes:
        return json.dumps([self.blocks, self.fillers, self._pieces, self.imports], separators=(",", ":")).encode()

    @classmethod
    def decode(cls, data: bytes) -> Summary:
        blocks, fillers, pieces, imports = json.loads(data)
        return cls([*map(Block._make, blocks)], [*map(Filler._make, fillers)], pieces, [*map(tuple, imports)])


def entry(mark: str, word: str) -> str:
    """Marks are kept as one string, which is quick to store and to search."""
    return f"\n{word}\t{mark}"

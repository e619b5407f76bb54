"""What an analysis has learnt from each code file. An edit that changes none of it changes no finding."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

#: A question that a file answers with yes or no: its kind, a word and a pattern.
Question = tuple[str, str, str]


@dataclass
class Reading:
    """What was taken from a file's summary and facts."""

    words: set[str] = field(default_factory=set)
    #: The numbers of the pieces that were lowered or measured.
    pieces: set[int] = field(default_factory=set)
    #: The last row whose place or text was used.
    last_row: int = 0
    #: Of all that, once the analysis is over. Empty if any edit counts.
    digest: str = ""


class Footprint:
    def __init__(self) -> None:
        #: Files whose whole text was used.
        self.opened: set[Path] = set()
        #: The files that each question was put to; None for all of them.
        self.asked: dict[Question, set[Path] | None] = {}
        self._agreeing: dict[Question, Iterable[Path]] = {}
        self.readings: dict[Path, Reading] = {}

    def summarised(self, path: Path) -> Reading:
        if path not in self.readings:
            self.readings[path] = Reading()
        return self.readings[path]

    def of_all(self, question: Question, agreeing: Iterable[Path]) -> None:
        """`agreeing` is only iterated for the signatures."""
        self.asked[question] = None
        self._agreeing[question] = agreeing

    def of_some(self, question: Question, asked: Iterable[Path], agreeing: Iterable[Path]) -> None:
        so_far = self.asked.setdefault(question, set()), self._agreeing.setdefault(question, set())
        for known, more in zip(so_far, (asked, agreeing), strict=True):
            assert isinstance(known, set)
            known.update(more)

    def signatures(self) -> Counter[str]:
        """By path, a checksum of the questions that the file has answered with yes."""
        sums: Counter[str] = Counter()
        for question, agreeing in self._agreeing.items():
            if paths := list(map(str, agreeing)):
                mark = int.from_bytes(hashlib.sha256(ascii(question).encode()).digest()[:16])
                for path in paths:
                    sums[path] += mark
        return sums

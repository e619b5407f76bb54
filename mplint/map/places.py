"""Which files do something with a word. A file is only summarised if its bytes leave that open."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

from mplint.map.summary import OUTLINE, Mark, Summary
from mplint.workspace.index import WordIndex

_QUOTED = '"{}"', "'{}'"
_ATTRIBUTE = ".{}", *_QUOTED
_CALLED = "{}(", "{} ("
#: For some marks, texts of which one is in every file that has the mark, unless it is laid out perversely.
_SIGNS: dict[Mark, tuple[str, ...]] = {
    Mark.ATTRIBUTE: _ATTRIBUTE,
    Mark.OWN_ATTRIBUTE: _ATTRIBUTE,
    Mark.CALL: _CALLED,
    Mark.METHOD_CALL: tuple(f".{sign}" for sign in _CALLED),
    Mark.STORE: (".{} ", ".{}=", ".{},", ".{}:", '"{}",', "'{}',"),
    Mark.OWN_STORE: (".{} ", ".{}=", ".{},", ".{}:", '"{}",', "'{}',"),
    Mark.CHANGE: ("{}[", "{}."),
    Mark.FUNCTION: ("def {}",),
    Mark.CLASS: ("class {}",),
    Mark.METACLASS: ("metaclass",),
    Mark.KEYWORD: ("{}=", "{} ="),
    Mark.TEXT: _QUOTED,
}
_PASSING = {Mark.IMPORT, Mark.TEXT}


class Summaries(Protocol):
    def summary(self, path: Path) -> Summary: ...

    def expect(self, paths: Iterable[Path]) -> None: ...


class Map:
    """Whatever it tells about a file goes into the footprint."""

    def __init__(self, index: WordIndex, summaries: Summaries) -> None:
        self._index = index
        self._summaries = summaries

    def where(self, word: str, *marks: Mark) -> list[Path]:
        """The files that have the word with one of these marks, or anywhere in their code."""
        return self.among(self._index.files(word), word, *marks)

    def among(self, paths: Iterable[Path], word: str, *marks: Mark) -> list[Path]:
        return self.select(self.likely(paths, word, *marks), lambda path: self.pieces(path, word, *marks))

    def select(self, paths: list[Path], test: Callable[[Path], object]) -> list[Path]:
        """Those that pass a test of their summary."""
        self._summaries.expect(paths[1:])
        return [path for path in paths if test(path)]

    def likely(self, paths: Iterable[Path], word: str, *marks: Mark) -> list[Path]:
        """At least those that have it, judged from their bytes alone."""
        mentioning = [path for path in paths if not word or self._index.mentions(path, word)]
        if not marks or any(mark not in _SIGNS for mark in marks):
            return mentioning
        signs = dict.fromkeys(sign.format(word) for mark in marks for sign in _SIGNS[mark])
        return self._index.containing(mentioning, *signs)

    def pieces(self, path: Path, word: str, *marks: Mark) -> list[int]:
        self._index.footprint.summarised(path).words.add(word)
        return self._summaries.summary(path).pieces_with(word, *marks)

    def size(self, path: Path, pieces: Iterable[int]) -> int:
        """Of these pieces and the outline. What is measured counts as read."""
        summary, measured = self._summaries.summary(path), {OUTLINE, *pieces}
        self._index.footprint.summarised(path).pieces.update(measured)
        return sum(map(summary.size, measured)) if summary.is_parsed else self._index.rough_size(path) // 20

    def imports(self, path: Path) -> list[tuple[str, str]]:
        self._index.footprint.summarised(path)
        return self._summaries.summary(path).imports

    def passed_on(self, path: Path, name: str) -> tuple[str, str] | None:
        """The import that gives the module this name, if nothing else in it defines the name or imports it."""
        sources = [source for source in self.imports(path) if source[1] == name]
        marks = self._summaries.summary(path).about([name])[0]
        self._index.footprint.summarised(path).words.add(name)
        is_alone = {mark for mark, _ in marks} <= _PASSING and marks.count((Mark.IMPORT, OUTLINE)) == 1
        return sources[0] if len(sources) == 1 and is_alone else None

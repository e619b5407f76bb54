"""The facts of a project's modules, lowered when first asked for."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol

from mplint.base.finding import Span
from mplint.base.reading import SourceError
from mplint.ir.cells import runnable_text
from mplint.ir.facts import Module, Node
from mplint.ir.limits import UnreadableCodeError
from mplint.ir.pieces import Pieces
from mplint.ir.workers import Job, Workers
from mplint.map.digests import digest
from mplint.map.places import Map
from mplint.map.summary import OUTLINE, Mark, Summary
from mplint.workspace.index import WordIndex
from mplint.workspace.lexing import without_prose
from mplint.workspace.modules import Modules
from mplint.workspace.source import Source
from mplint.workspace.tree import Project

#: Source still to lower, in characters, that repays starting another process.
_WORTH_A_WORKER = 100_000
_MOST_WORKERS = 6


class Store(Protocol):
    def get(self, key: str) -> bytes | None: ...
    def put(self, key: str, data: bytes) -> None: ...


class Codebase:
    def __init__(
        self, project: Project, jobs: int, store: Store | None, progress: Callable[[str], None] | None = None
    ) -> None:
        self.project = project
        self.index = WordIndex({path: project.unrecorded_data(path) for path in project.code_files}, project.footprint)
        self.map = Map(self.index, self)
        self.modules = Modules(project, self.index)
        self._pieces: dict[Path, Pieces] = {}
        self._errors: dict[Path, tuple[Span | None, str]] = {}
        #: The cells that were left out of their notebooks, and why.
        self.broken_cells: dict[Span, str] = {}
        #: By place, the nodes of installed modules that findings and traces have pointed to.
        self.installed_nodes: dict[Span, Node] = {}
        self._texts: dict[Path, str] = {}
        self._cell_errors: dict[Path, list[UnreadableCodeError]] = {}
        self.latest: Path | None = None
        self._jobs, self._store, self._progress = jobs, store, progress
        self._loaded: dict[Path, Module | None] = {}
        self._summaries: dict[Path, Summary] = {}
        self._unreadable: dict[Path, str] = {}
        self._offered = 0
        self._workers: Workers | None = None

    def lower_all(self) -> None:
        """Lower every file ahead of time. No answer changes, but every unreadable file comes to light."""
        for module in self.each(self.project.code_files):
            self._pieces[module.path].lower_all()

    def errors(self) -> dict[Path, tuple[Span | None, str]]:
        """Why files that were needed could not be lowered."""
        for path, pieces in self._pieces.items():
            if pieces.error:
                self._note_error(path, pieces.error)
        return self._errors

    def note_digests(self) -> None:
        """Complete the footprint, which is then all that is needed to judge an edit."""
        for path, reading in self.index.footprint.readings.items():
            if path.suffix != ".ipynb" and path in self._texts:
                reading.digest = digest(self._texts[path], self.summary(path), reading)

    def save(self) -> None:
        for path, pieces in self._pieces.items():
            if self._store and pieces.has_grown:
                self._store.put(_key(self._text(path)), pieces.saved())

    def module(self, path: Path) -> Module | None:
        if path not in self._loaded:
            if self._progress:
                self._progress(f"analysing, {len(self._loaded)} files read")
            self._loaded[path] = self._with_help(path).module
            if path in self._errors:
                self._loaded[path] = None
            self.broken_cells.update((self._place(path, e), e.cause) for e in self._cell_errors.get(path, ()))
        return self._loaded[path]

    def summary(self, path: Path) -> Summary:
        if path not in self._summaries:
            is_missing = self._held(path).lacks([])
            self._summaries[path] = (self._with_help(path) if is_missing else self._open(path)).summary
        return self._summaries[path]

    def each(self, paths: Iterable[Path], bodies: Callable[[Path], list[int]] | None = None) -> Iterator[Module]:
        """These modules, in order, lowered side by side with the bodies that will be needed."""
        paths = list(paths)
        if self._jobs > 1:
            missing = [path for path in paths if path not in self._loaded]
            self._offer({path: [OUTLINE, *(bodies(path) if bodies else ())] for path in missing[1:]})
        return filter(None, map(self.module, paths))

    def having(self, paths: Iterable[Path], word: str, *marks: Mark) -> Iterator[Module]:
        """Those of these modules that have the word with one of the marks."""
        return self.each(self.map.among(paths, word, *marks), lambda path: self.map.pieces(path, word, *marks))

    def expect(self, paths: Iterable[Path], *, lowered: bool = False) -> None:
        """Let idle workers summarise files that will be needed. It never changes an answer."""
        if self._jobs > 1:
            self._offer({path: [OUTLINE] if lowered else [] for path in paths})

    def _offer(self, wanted: dict[Path, list[int]]) -> None:
        jobs = {
            p: Job(self._texts[p], numbers)
            for p, numbers in wanted.items()
            if self._held(p).lacks(numbers) and p in self._texts
        }
        self._offered += sum(len(job.text) for job in jobs.values())
        if self._workers is None and self._offered > _WORTH_A_WORKER:
            self._workers = Workers(min(self._jobs - 1, self._offered // _WORTH_A_WORKER, _MOST_WORKERS))
        if self._workers:
            self._workers.submit(jobs)

    def close(self) -> None:
        if self._workers:
            self._workers.close()

    def span(self, node: Node) -> Span:
        span = self._source_of(node).span(*node.range)
        if span.path in self.project.installed:
            self.installed_nodes[span] = node
        return span

    def text(self, node: Node) -> str:
        source = self._source_of(node)
        return source.text[source.offset(*node.range[:2]) : source.offset(*node.range[2:])]

    def plain_text(self, module: Module) -> str:
        """Without comments and docstrings."""
        return without_prose(self.project.source(module.path).text)

    def _source_of(self, node: Node) -> Source:
        reading = self.index.footprint.summarised(node.module.path)
        reading.last_row = max(reading.last_row, node.range[2])
        return self.project.unrecorded_source(node.module.path)

    def _text(self, path: Path) -> str:
        if path not in self._texts:
            self._texts[path], self._cell_errors[path] = runnable_text(self.project.unrecorded_source(path))
        return self._texts[path]

    def _held(self, path: Path) -> Pieces:
        """What there is of the file, with no trace in the footprint."""
        if path not in self._pieces:
            try:
                text = self._text(path)
            except SourceError as error:
                text, self._unreadable[path] = "", error.cause
            saved = self._store.get(_key(text)) if self._store else None
            self._pieces[path] = Pieces(path, text, saved or b"", will_save=self._store is not None and bool(text))
        return self._pieces[path]

    def _open(self, path: Path) -> Pieces:
        pieces, self.latest = self._held(path), path
        pieces.reading = self.index.footprint.summarised(path)
        if path in self._unreadable:
            self._errors[path] = None, self._unreadable[path]
            self.index.footprint.opened.add(path)
        return pieces

    def _with_help(self, path: Path) -> Pieces:
        pieces = self._open(path)
        if self._workers and (made := self._workers.take(path)):
            pieces.adopt(made)
            pieces.has_grown = True
        return pieces

    def _note_error(self, path: Path, error: UnreadableCodeError) -> None:
        self._errors[path] = self._place(path, error), error.cause

    def _place(self, path: Path, error: UnreadableCodeError) -> Span:
        return self.project.source(path).span(error.line, error.column, error.line, error.column)


def _key(text: str) -> str:
    return "facts-" + hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()

"""The facts of a project's modules, lowered when first asked for."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from mplint.base.finding import Span
from mplint.base.reading import SourceError
from mplint.syntax.cells import runnable_text
from mplint.syntax.facts import Module, Node
from mplint.syntax.limits import UnreadableCodeError
from mplint.syntax.pieces import Pieces
from mplint.workspace.index import WordIndex
from mplint.workspace.modules import Modules
from mplint.workspace.tree import Project

if TYPE_CHECKING:
    from mplint.syntax.workers import Workers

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
        self._read: set[Path] = set()
        self._stored: dict[Path, bytes | None] = {}
        self._expected: dict[Path, int] = {}
        self._workers: Workers | None = None

    def was_read(self, path: Path) -> bool:
        return path in self._read

    def lower_all(self) -> None:
        """Lower every file ahead of time. No answer changes, but every unreadable file comes to light."""
        for module in self.each(self.project.code_files):
            self._pieces[module.path].lower_all()
        self._read.clear()

    def errors(self, verified: Iterable[Path]) -> dict[Path, tuple[Span | None, str]]:
        """Why files could not be lowered. In those to be `verified`, functions that nothing needed count too."""
        for path in verified:
            if path in self._pieces:
                self._pieces[path].verify()
        for path, pieces in self._pieces.items():
            if pieces.error:
                self._note_error(path, pieces.error)
        return self._errors

    def save(self) -> None:
        for path, pieces in self._pieces.items():
            if self._store and pieces.has_grown:
                self._store.put(_key(self._text(path)), pieces.saved())

    def module(self, path: Path) -> Module | None:
        self._read.add(path)
        if path not in self._loaded:
            self.latest = path
            if self._progress:
                self._progress(f"analysing, {len(self._loaded)} files read")
            self._loaded[path] = self._load(path)
        return self._loaded[path]

    def each(self, paths: Iterable[Path]) -> Iterator[Module]:
        """These modules, in order, lowered side by side."""
        paths = list(paths)
        missing = [path for path in paths if path not in self._loaded]
        if len(missing) > 1:
            # The workers start from the far end, so that they and this process meet in the middle.
            self.expect(missing[1:], urgent=True)
        return filter(None, map(self.module, paths))

    def expect(self, paths: Iterable[Path], *, urgent: bool = False) -> None:
        """Let idle workers start on files that will be needed. It never changes an answer."""
        if self._jobs < 2:
            return
        texts = {
            path: text
            for path in paths
            if path not in self._loaded and (urgent or path not in self._expected) and (text := self._unlowered(path))
        }
        self._expected.update((path, len(text)) for path, text in texts.items())
        if self._workers is None and (size := sum(self._expected.values())) > _WORTH_A_WORKER:
            from mplint.syntax.workers import Workers

            self._workers = Workers(min(self._jobs - 1, size // _WORTH_A_WORKER, _MOST_WORKERS))
            texts = {path: self._unlowered(path) for path in self._expected if path not in self._loaded}
        for path, text in texts.items() if self._workers else ():
            assert self._workers
            self._workers.submit(path, text, urgent=urgent)

    def close(self) -> None:
        if self._workers:
            self._workers.close()

    def span(self, node: Node) -> Span:
        span = self.project.source(node.module.path).span(*node.range)
        if span.path in self.project.installed:
            self.installed_nodes[span] = node
        return span

    def text(self, node: Node) -> str:
        source = self.project.source(node.module.path)
        return source.text[source.offset(*node.range[:2]) : source.offset(*node.range[2:])]

    def _text(self, path: Path) -> str:
        if path not in self._texts:
            self._texts[path], self._cell_errors[path] = runnable_text(self.project.source(path))
        return self._texts[path]

    def _unlowered(self, path: Path) -> str:
        try:
            text = self._text(path)
        except SourceError:
            return ""
        return "" if self._cached(path, text) else text

    def _cached(self, path: Path, text: str) -> bytes | None:
        if path not in self._stored:
            self._stored[path] = self._store.get(_key(text)) if self._store else None
        return self._stored[path]

    def _load(self, path: Path) -> Module | None:
        try:
            text = self._text(path)
        except SourceError as error:
            self._errors[path] = None, error.cause
            return None
        self.broken_cells.update((self._place(path, error), error.cause) for error in self._cell_errors[path])
        cached = self._cached(path, text)
        from_worker = None if cached or not self._workers else self._workers.take(path)
        del self._stored[path]
        try:
            pieces = Pieces(path, text, cached or from_worker or b"", will_save=self._store is not None)
        except UnreadableCodeError as error:
            self._note_error(path, error)
            return None
        pieces.has_grown |= bool(from_worker)
        self._pieces[path] = pieces
        return pieces.module

    def _note_error(self, path: Path, error: UnreadableCodeError) -> None:
        self._errors[path] = self._place(path, error), error.cause

    def _place(self, path: Path, error: UnreadableCodeError) -> Span:
        return self.project.source(path).span(error.line, error.column, error.line, error.column)


def _key(text: str) -> str:
    return "facts-" + hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()

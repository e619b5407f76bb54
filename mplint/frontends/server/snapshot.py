"""One check of the workspace, which the worker thread makes and later asks for fixes and crossings."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mplint.base.finding import Finding, Span
from mplint.base.reading import SourceError
from mplint.driver.audits import audit
from mplint.driver.checker import Checker
from mplint.driver.session import Session
from mplint.frontends.server.buffers import Buffer
from mplint.workspace.roots import is_shared_folder

if TYPE_CHECKING:
    from mplint.crossings.listing import ListedCrossing


class Snapshot:
    def __init__(self, session: Session, folders: Sequence[Path], buffers: Mapping[Path, Buffer]) -> None:
        self.session = session
        self.buffers = buffers
        folders = [folder for folder in folders if os.path.isdir(folder) and not is_shared_folder(folder)]
        # A file outside the folders is mostly a library's, which "go to definition" has opened.
        named = [
            path
            for path in buffers
            if not folders or (not os.path.exists(path) and any(map(path.is_relative_to, folders)))
        ]
        self.checkers = session.check([*folders, *named], {path: one.encoded() for path, one in buffers.items()})
        self.findings = [
            (checker, found) for checker in self.checkers for found in (*checker.findings, *audit(checker))
        ]
        self._crossings: dict[Checker, list[ListedCrossing]] = {}

    def text(self, span: Span) -> str:
        """The span's file or cell, as it was analysed."""
        projects = [checker.results.project for checker in self.checkers]
        holders = (one for one in projects if span.path in one.listing.code or span.path in one.installed)
        try:
            return next(holders, projects[0]).source(span.path).written(span.cell)
        except SourceError:
            return ""

    def findings_in(self, path: Path) -> list[tuple[Checker, Finding]]:
        return self._by_path.get(path, [])

    def crossings_in(self, path: Path) -> list[ListedCrossing]:
        from mplint.driver.analysis import list_crossings

        checker = next((one for one in self.checkers if path in one.scope.code_files), None)
        if checker is None:
            return []
        if checker not in self._crossings:
            listed = list_crossings(checker.results.project, store=self.session.effort.store)
            self._crossings[checker] = listed.crossings
        return [crossing for crossing in self._crossings[checker] if crossing.span.path == path]

    @functools.cached_property
    def _by_path(self) -> dict[Path, list[tuple[Checker, Finding]]]:
        grouped: dict[Path, list[tuple[Checker, Finding]]] = {}
        for checker, finding in self.findings:
            grouped.setdefault(finding.span.path, []).append((checker, finding))
        return grouped

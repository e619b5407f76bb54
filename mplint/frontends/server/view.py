"""Shows a snapshot's places in the text that the editor has now, which may have moved on."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from mplint.base.finding import Finding, Position, Span
from mplint.frontends.server.buffers import Buffer, Part
from mplint.frontends.server.snapshot import Snapshot
from mplint.report.model import cell_prefix

_SEVERITIES = {
    "crash": types.DiagnosticSeverity.Error,
    "silent": types.DiagnosticSeverity.Warning,
    "advice": types.DiagnosticSeverity.Information,
}


@dataclass(frozen=True)
class _Page:
    part: Part
    lines: list[str]
    #: For each row of the analysed text, its row now. None when the text is the same.
    rows: list[int] | None


class View:
    def __init__(
        self, snapshot: Snapshot, buffers: Mapping[Path, Buffer], folders: Mapping[Path, Path], codec: PositionCodec
    ) -> None:
        """`folders` has the name that the editor uses for each real folder, which differs under a link."""
        self.snapshot = snapshot
        self._buffers, self._folders, self._codec = buffers, folders, codec
        self._pages: dict[tuple[Path, int | None], _Page | None] = {}

    def diagnostics(self) -> dict[str, list[types.Diagnostic]]:
        by_uri: dict[str, list[types.Diagnostic]] = {}
        for _, finding in self.snapshot.findings:
            by_uri.setdefault(self.location(finding.span).uri, []).append(self.diagnostic(finding))
        return by_uri

    def diagnostic(self, finding: Finding) -> types.Diagnostic:
        prefix = "" if self._page(finding.span) else cell_prefix(finding.span)
        return types.Diagnostic(
            range=self.location(finding.span).range,
            message=prefix + finding.message + (f"\nhelp: {finding.advice}" if finding.advice else ""),
            severity=_SEVERITIES[finding.severity],
            code=finding.code,
            source="mplint",
            related_information=[
                types.DiagnosticRelatedInformation(self.location(step.span), step.note) for step in finding.trace
            ],
        )

    def location(self, span: Span) -> types.Location:
        if page := self._page(span):
            return types.Location(page.part.uri, types.Range(self._at(page, span.start), self._at(page, span.end)))
        return types.Location(self._uri(span.path), types.Range(types.Position(0, 0), types.Position(0, 0)))

    def path_shown_at(self, uri: str) -> Path | None:
        return next((path for path, one in self._buffers.items() if any(part.uri == uri for part in one.parts)), None)

    def editable(self, span: Span) -> Part | None:
        """The span's file or cell, if it is still as it was analysed."""
        page = self._page(span)
        return page.part if page and page.rows is None else None

    def _page(self, span: Span) -> _Page | None:
        """None for a cell that is not in the editor."""
        key = span.path, span.cell
        if key not in self._pages:
            analysed = self.snapshot.text(span)
            part = self._part(span, analysed)
            self._pages[key] = None
            if part:
                lines = part.text.split("\n")
                rows = None if part.text == analysed else _moved_rows(analysed.split("\n"), lines)
                self._pages[key] = _Page(part, lines, rows)
        return self._pages[key]

    def _part(self, span: Span, analysed: str) -> Part | None:
        now, then = self._buffers.get(span.path), self.snapshot.buffers.get(span.path)
        if span.cell is None:
            return now.parts[0] if now and not now.is_notebook else Part(self._uri(span.path), analysed)
        if now and then:
            return next((part for part in now.parts if part.uri == then.part(span.cell).uri), None)
        return next((part for part in now.parts if part.text == analysed), None) if now else None

    def _at(self, page: _Page, position: Position) -> types.Position:
        row = position.row - 1
        row = min(row if page.rows is None else page.rows[min(row, len(page.rows) - 1)], len(page.lines) - 1)
        return types.Position(row, self._codec.client_num_units(page.lines[row][: position.column - 1]))

    def _uri(self, path: Path) -> str:
        folder = next(filter(path.is_relative_to, self._folders), None)
        return (self._folders[folder] / path.relative_to(folder) if folder else path).as_uri()


def _moved_rows(before: list[str], after: list[str]) -> list[int]:
    return [
        new_start + min(row - start, max(new_end - new_start - 1, 0))
        for _, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes()
        for row in range(start, end)
    ]


def overlaps(one: types.Range, other: types.Range) -> bool:
    return one.start <= other.end and other.start <= one.end

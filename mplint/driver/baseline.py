"""A baseline: findings that a project has accepted for now, known by their source text and not their line."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from mplint.base.finding import Finding, Span
from mplint.base.reading import decode_text, read_bytes
from mplint.base.settings import SettingsError
from mplint.base.writing import write_atomically
from mplint.workspace.lexing import STRING_OR_COMMENT
from mplint.workspace.source import SourceError
from mplint.workspace.tree import Project

DEFAULT_NAME = "mplint-baseline.json"
FORMAT_VERSION = 1
_KEPT_CHARACTERS = 200
_LONG_LINE_REACH = 2000


class Entry(NamedTuple):
    #: From the baseline's own folder, with forward slashes.
    path: str
    code: str
    #: The function or class around the line. It only tells equal lines apart.
    scope: str
    line: str


def entry_for(project: Project, finding: Finding, baseline: Path) -> Entry:
    span = finding.span
    try:
        *above, line = project.source(span.path).written(span.cell).split("\n")[: span.start.row]
    except SourceError:
        above, line = [], ""
    try:
        path = Path(os.path.relpath(span.path, baseline.parent))
    except ValueError:  # Another drive.
        path = span.path
    return Entry(path.as_posix(), finding.code, _scope(above, line), normalised(line))


def normalised(line: str) -> str:
    """A line without what an edit that changes no meaning would touch: its spacing and its comment."""
    return " ".join(re.sub(r"""\s#[^"']*$""", "", line).split())[:_KEPT_CHARACTERS]


def new_findings(project: Project, findings: Sequence[Finding], path: Path) -> list[Finding]:
    """The findings that the baseline does not hold."""
    return unmatched(project, findings, path)[0]


def unmatched(project: Project, findings: Sequence[Finding], path: Path) -> tuple[list[Finding], list[Entry]]:
    """The findings without an entry, and the entries without a finding. Each entry excuses one finding."""
    unused: dict[tuple[str, str], list[Entry]] = {}
    for entry in read_baseline(path):
        unused.setdefault((entry.path, entry.code), []).append(entry)

    def take(finding: Finding, own: Entry, fits: Callable[[Finding, Entry, Entry], bool]) -> bool:
        candidates = unused.get((own.path, own.code), [])
        if match := next((entry for entry in candidates if fits(finding, own, entry)), None):
            candidates.remove(match)
        return match is not None

    @functools.cache
    def surroundings(span: Span) -> tuple[str, str]:
        return _around(project, span)

    left = [(finding, entry_for(project, finding, path)) for finding in findings]
    # The surest matches go first: the same place, then a line that has moved, then one that is wrapped anew.
    for fits in (
        lambda _, own, entry: entry == own,
        lambda _, own, entry: _essence(entry.line) == _essence(own.line),
        lambda finding, _, entry: _runs_over(entry.line, *surroundings(finding.span)),
    ):
        left = [(finding, own) for finding, own in left if not take(finding, own, fits)]
    return [finding for finding, _ in left], [entry for entries in unused.values() for entry in entries]


def read_baseline(path: Path) -> list[Entry]:
    if not os.path.lexists(path):
        raise SettingsError(f"{path}: the baseline does not exist; `mplint --write-baseline` creates it")

    def damaged(cause: object) -> SettingsError:
        advice = "restore it, or delete it and run `mplint --write-baseline`"
        return SettingsError(f"{path}: not a valid baseline ({cause}); {advice}")

    try:
        document = json.loads(decode_text(path, read_bytes(path)))
    except SourceError as error:
        raise SettingsError(f"{path}: {error.cause}") from None
    except (ValueError, RecursionError) as error:
        raise damaged(error) from None
    version = document.get("version") if isinstance(document, dict) else None
    if type(version) is int and version > FORMAT_VERSION:
        raise SettingsError(f"{path}: a newer mplint wrote this baseline (format {version}); upgrade mplint")
    rows = document.get("findings") if version == FORMAT_VERSION else None
    if not isinstance(rows, list):
        raise damaged("it needs a `version` and a list of `findings`")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) or not all(isinstance(row.get(key), str) for key in Entry._fields):
            raise damaged(f"finding {number} is incomplete")
    return [Entry(*(row[key] for key in Entry._fields)) for row in rows]


def write_baseline(path: Path, entries: Iterable[Entry]) -> None:
    """One sorted line a finding, so that a diff shows what was accepted or cured."""
    rows = ",".join(f"\n    {json.dumps(entry._asdict())}" for entry in sorted(entries))
    text = f'{{\n  "version": {FORMAT_VERSION},\n  "findings": [{rows}\n  ]\n}}\n'
    try:
        write_atomically(path, text.encode(), durable=True)
    except OSError as error:
        raise SettingsError(f"{path}: cannot write the baseline: {error.strerror}") from None


@functools.lru_cache(maxsize=1024)
def _essence(text: str) -> str:
    """What a formatter leaves of the text: it changes layout, brackets, quotes and the spelling of literals."""
    literals = rf"(?:\b[bfru]{{1,2}})?(?:{STRING_OR_COMMENT})"
    code = re.sub(literals, lambda found: found["long"] or found["short"] or "", text.lower())
    return re.sub(r"""[\s(),;"'\\]|(?<![\w.])0(?=\.)|(?<=\d\.)0(?!\d)|(?<=[\d.]e)\+""", "", code)


def _around(project: Project, span: Span) -> tuple[str, str]:
    """The essence of the text before the span's start, and of the text from there on."""
    try:
        lines = project.source(span.path).written(span.cell).split("\n")
    except SourceError:
        return "", ""
    offset = sum(len(line) + 1 for line in lines[: span.start.row - 1]) + span.start.column - 1
    text = "\n".join(lines)
    return _essence.__wrapped__(text[:offset]), _essence.__wrapped__(text[offset:])


def _runs_over(line: str, before: str, after: str) -> bool:
    """Whether the line, however it is wrapped now, still stands over the point between `before` and `after`."""
    wanted = _essence(line)
    # Of a long line only the beginning is kept, and the point may lie in the rest.
    reach = _LONG_LINE_REACH if len(line) == _KEPT_CHARACTERS else len(wanted) - 1
    return bool(wanted) and wanted in before[max(len(before) - reach, 0) :] + after[: len(wanted)]


def _scope(above: list[str], line: str) -> str:
    names: list[str] = []
    indent = len(line) - len(line.lstrip())
    for text in reversed(above):
        head = re.match(r"(\s*)(?:(?:async\s+)?def|class)\s+(\w+)", text)
        if head and len(head[1]) < indent:
            indent = len(head[1])
            names.append(head[2])
    return ".".join(reversed(names))

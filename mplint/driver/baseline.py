"""A baseline: findings that a project has accepted for now, known by their source text and not their line."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from mplint.base.finding import Finding
from mplint.base.reading import decode_text, read_bytes
from mplint.base.settings import SettingsError
from mplint.base.writing import write_atomically
from mplint.workspace.source import SourceError
from mplint.workspace.tree import Project

DEFAULT_NAME = "mplint-baseline.json"
FORMAT_VERSION = 1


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
    return " ".join(re.sub(r"""\s#[^"']*$""", "", line).split())[:200]


def new_findings(project: Project, findings: Sequence[Finding], path: Path) -> list[Finding]:
    """The findings that the baseline does not hold. Each entry excuses one finding."""
    entries = read_baseline(path)
    left = [(finding, entry_for(project, finding, path)) for finding in findings]
    unused = Counter(entries)
    left = [(finding, entry) for finding, entry in left if not _take(unused, entry)]
    # What is left may have moved to another function, or been reformatted.
    unused = Counter(map(_loosely, unused.elements()))
    return [finding for finding, entry in left if not _take(unused, _loosely(entry))]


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


def _take(unused: Counter[Entry], entry: Entry) -> bool:
    if not unused[entry]:
        return False
    unused[entry] -= 1
    return True


def _loosely(entry: Entry) -> Entry:
    return entry._replace(scope="", line=entry.line.replace(" ", "").replace("'", '"').rstrip(","))


def _scope(above: list[str], line: str) -> str:
    names: list[str] = []
    indent = len(line) - len(line.lstrip())
    for text in reversed(above):
        head = re.match(r"(\s*)(?:(?:async\s+)?def|class)\s+(\w+)", text)
        if head and len(head[1]) < indent:
            indent = len(head[1])
            names.append(head[2])
    return ".".join(reversed(names))

"""The outcome of fixing, still in memory: it can be shown as a patch or written."""

from __future__ import annotations

import difflib
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mplint.base.finding import Finding
from mplint.base.writing import FileChangedError, write_atomically


@dataclass(frozen=True)
class Change:
    path: Path
    before: bytes
    after: bytes


@dataclass
class FixPlan:
    changes: list[Change]
    fixed: int
    #: What is left, at its place in the fixed text.
    remaining: list[Finding]
    #: `fixed` and `remaining` for the case that some files keep their old contents.
    _outcome_without: Callable[[Collection[Path]], tuple[int, list[Finding]]] = field(repr=False)
    #: The files that `write` left alone.
    unwritten: list[Path] = field(default_factory=list)

    def diff(self, relative_to: Path) -> bytes:
        """A patch that `git apply` accepts in that folder."""
        return b"".join(line for change in self.changes for line in _patch(change, relative_to))

    def write(self) -> list[str]:
        """Replace each file in one step, and return a message for each that had to be left alone."""
        messages = []
        for change in self.changes:
            if problem := _write(change):
                self.unwritten.append(change.path)
                messages.append(f"{change.path}: not fixed, because {problem}")
        if self.unwritten:
            self.fixed, self.remaining = self._outcome_without(self.unwritten)
        return messages


def _write(change: Change) -> str:
    """Why the file was left alone, or "" once it is written."""
    target = Path(os.path.realpath(change.path))
    try:
        if not target.stat().st_mode & stat.S_IWUSR or not os.access(target, os.W_OK):
            return "it is read-only"
        write_atomically(target, change.after, durable=True, expected=change.before)
    except FileChangedError:
        return "it changed during the run"
    except OSError as error:
        return f"it could not be written: {error.strerror or error}"
    return ""


def _patch(change: Change, folder: Path) -> Iterator[bytes]:
    # git would take a patch for a link as one for the link's own text.
    path, base = os.path.realpath(change.path), os.path.realpath(folder)
    try:
        name = os.fsencode(Path(os.path.relpath(path, base)).as_posix())
    except ValueError:  # on another drive
        name = os.fsencode(Path(path).as_posix())
    # git ends lines at "\n" only.
    before, after = (re.findall(rb"[^\n]*\n|[^\n]+", data) for data in (change.before, change.after))
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, _label(b"a/" + name), _label(b"b/" + name)):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _label(name: bytes) -> bytes:
    if re.search(rb'["\\\x00-\x1f]', name):
        return b'"' + re.sub(rb'["\\\x00-\x1f]', lambda match: b"\\%03o" % match.group()[0], name) + b'"'
    return name + b"\t" if b" " in name else name

"""Tells whether edits can have changed the findings, by putting the analysis's questions to the edited files again."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mplint.workspace.footprint import Reading
from mplint.workspace.index import WordIndex
from mplint.workspace.tree import Project

#: With more, one of them is likely to matter.
_MOST_EDITS = 30


def record(project: Project, digests: Mapping[Path, str]) -> dict[str, Any]:
    """The footprint of the analysis that has just run, as JSON."""
    footprint, files = project.footprint, project.code_files
    numbers = {path: number for number, path in enumerate(files)}
    signatures = footprint.signatures()
    return {
        "files": [
            [
                digests[path],
                None if path in footprint.opened else signatures[str(path)],
                _row(footprint.readings.get(path)),
            ]
            for path in files
        ],
        "questions": [
            [*question, None if asked is None else [numbers[path] for path in asked]]
            for question, asked in footprint.asked.items()
        ],
    }


def are_harmless(project: Project, digests: Mapping[Path, str], recorded: dict[str, Any]) -> bool:
    """The project must have the files that it had then."""
    rows = list(zip(project.code_files, recorded["files"], strict=True))
    edited = [(number, path, row) for number, (path, row) in enumerate(rows) if row[0] != digests[path]]
    if len(edited) > _MOST_EDITS:
        return False
    for number, path, (_, signature, reading) in edited:
        if signature is None or project.problem(path):
            return False
        data = project.unrecorded_data(path)
        index = WordIndex({path: data})
        for kind, word, pattern, asked in recorded["questions"]:
            if asked is None or number in asked:
                index.ask_again((kind, word, pattern))
        if index.footprint.signatures()[str(path)] != signature:
            return False
        if reading and not _reads_the_same(project.unrecorded_source(path).text, *reading):
            return False
    return True


def _row(reading: Reading | None) -> list[Any] | None:
    return [sorted(reading.words), sorted(reading.pieces), reading.last_row, reading.digest] if reading else None


def _reads_the_same(text: str, words: list[str], pieces: list[int], last_row: int, before: str) -> bool:
    from mplint.ir.stack import with_deep_stack
    from mplint.map.digests import digest
    from mplint.map.reading import summarise

    reading = Reading(set(words), set(pieces), last_row)
    return bool(before) and with_deep_stack(lambda: digest(text, summarise(text), reading)) == before

"""Tells whether edits can have changed the findings, by putting the analysis's questions to the edited files again."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mplint.workspace.index import WordIndex, rough_size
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
            [digests[path], footprint.sizes[path], None if path in footprint.opened else signatures[str(path)]]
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
    total = total_before = sum(size for _, size, _ in recorded["files"])
    for number, path, (_, size, signature) in edited:
        if signature is None or project.problem(path):
            return False
        data = project.unrecorded_data(path)
        index = WordIndex({path: data})
        for kind, word, pattern, asked in recorded["questions"]:
            if asked is None or number in asked:
                index.ask_again((kind, word, pattern))
        if index.footprint.signatures()[str(path)] != signature:
            return False
        total += len(data) - size
    return rough_size(total) == rough_size(total_before)

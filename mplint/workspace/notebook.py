"""Reads a Jupyter notebook as one Python module."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mplint.base.reading import MAX_FILE_BYTES, MEBIBYTE, SourceError, decode_text, unix_line_ends
from mplint.workspace.magics import as_python

#: Saved outputs make a notebook far larger than its code.
MAX_NOTEBOOK_BYTES = 100 * MEBIBYTE

# Where Python itself lives, as tracebacks and warnings print it. A data path could have been pasted from anywhere.
_INSTALL_PATHS = {
    "windows": r"(?i)(?:\b[a-z]:|~)\\[^\n\"<>|]{0,200}?\\(?:lib\\|ipykernel_\d|python\.exe)|\bwin_amd64\.whl",
    "macos": r"(?:/Users/\w|/opt/homebrew/|/Library/Frameworks/)[^\n\"]{0,200}?/lib/python3|/var/folders/\w\w/"
    r"|-macosx_\d+_\d+_\w+\.whl",
    "linux": r"/dist-packages/|/tmp/ipykernel_|(?:/home/|/root/|/opt/conda/)[^\n\"]{0,200}?/lib/python3|-manylinux",
}
_DATA_PATHS = {
    "windows": r"""["'][A-Za-z]:(?:\\|/(?!/))\w""",
    "macos": r"""["']/(?:Users|Volumes)/\w""",
    "linux": r"""["']/(?:content|kaggle|home|mnt)/|google\.colab""",
}


@dataclass(frozen=True)
class Cell:
    #: From 1, with Markdown cells counted, as in ruff.
    number: int
    #: The line of the joined module on which the cell begins.
    first_line: int
    text: str
    #: The width of the margin or prompt that IPython strips from each line.
    indent: int = 0


def read_notebook(path: Path, data: bytes) -> tuple[str, tuple[Cell, ...]]:
    """The code cells as one module with the same lines, and where each cell lies in it."""
    document = _load(path, data)
    if not _is_python(document.get("metadata")):
        return "", ()
    cells: list[Cell] = []
    lines: list[str] = []
    for number, entry in enumerate(document["cells"], 1):
        if entry.get("cell_type") != "code":
            continue
        text = _joined(entry.get("source", entry.get("input")))
        if text is None:
            raise SourceError(path, f"not a valid notebook: cell {number} has no source text")
        if re.search("[\0\ud800-\udfff]", text):
            raise SourceError(path, f"cell {number} contains a NUL or a broken character")
        code, indent = as_python(text)
        cells.append(Cell(number, len(lines) + 1, text, indent))
        lines += code.split("\n")
    module = "".join(f"{line}\n" for line in lines)
    if len(module) > MAX_FILE_BYTES:
        raise SourceError(path, f"its code is larger than the limit of {MAX_FILE_BYTES // MEBIBYTE} MiB")
    return module, tuple(cells)


def saved_platform(path: Path, data: bytes, code: str) -> str | None:
    """Where a notebook was run: by its saved outputs, else by the paths in its code. None if they disagree."""
    printed: list[str] = []
    for entry in _load(path, data)["cells"]:
        outputs = entry.get("outputs")
        for output in outputs if isinstance(outputs, list) else ():
            if isinstance(output, dict):
                printed += (_joined(output.get(key)) or "" for key in ("text", "traceback"))
    for text, signs in (("\n".join(printed), _INSTALL_PATHS), (code, _DATA_PATHS)):
        plain = re.sub(r"\x1b\[[\d;]*m", "", text)
        if seen := [platform for platform, sign in signs.items() if re.search(sign, plain)]:
            return seen[0] if len(seen) == 1 else None
    return None


def _load(path: Path, data: bytes) -> dict[str, Any]:
    text = decode_text(path, data)
    if not text.strip():
        return {"cells": []}  # Editors create a new notebook as an empty file.
    try:
        document = json.loads(text)
    except ValueError as error:
        raise SourceError(path, f"not a valid notebook: {error}") from None
    except RecursionError:
        raise SourceError(path, "not a valid notebook: it is nested too deeply") from None
    except MemoryError:
        raise SourceError(path, "its saved outputs do not fit in memory") from None
    if isinstance(document, dict):
        sheets = document.get("worksheets")
        if isinstance(sheets, list) and sheets and isinstance(sheets[0], dict):  # Format 3.
            document["cells"] = sheets[0].get("cells")
        cells = document.get("cells")
        if isinstance(cells, list) and all(isinstance(cell, dict) for cell in cells):
            return document
    raise SourceError(path, "not a valid notebook: it has no list of cells")


def _is_python(metadata: object) -> bool:
    for section, key in (("kernelspec", "language"), ("language_info", "name")):
        table = metadata.get(section) if isinstance(metadata, dict) else None
        if isinstance(table, dict) and isinstance(table.get(key), str) and table[key]:
            return "python" in table[key].lower()
    return True


def _joined(value: object) -> str | None:
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        value = "".join(value)
    return unix_line_ends(value) if isinstance(value, str) else None

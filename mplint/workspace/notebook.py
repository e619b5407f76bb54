"""Reads a Jupyter notebook as one Python module."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mplint.base.reading import MAX_FILE_BYTES, MEBIBYTE, SourceError, decode_text, unix_line_ends
from mplint.workspace.lexing import statement_end

#: Saved outputs make a notebook far larger than its code.
MAX_NOTEBOOK_BYTES = 100 * MEBIBYTE

_PYTHON_CELL_MAGICS = frozenset({"time", "timeit", "capture", "prun", "debug", "memit"})
_ESCAPE = r"""(?x)
    [!%?/,;]
  | [\w.*]+\?{1,2}[ \t]*$
  | (?:pip|conda|mamba|cd|ls|cat|mkdir|rm|cp|mv|env|run|load_ext|autoreload|matplotlib)
    [ \t]+(?!(?:if|in|is|and|or|not)\b)(?:[\w~]|[-./]+\w|\.\.)
"""
_CAPTURED_ESCAPE = r"([\w.]+(?:[ \t]*,[ \t]*[\w.]+)*[ \t]*=[ \t]*)[!%]"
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
    #: How far the whole cell is indented. IPython strips that.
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
        code, indent = _dedented(text)
        cells.append(Cell(number, len(lines) + 1, text, indent))
        lines += _as_python(code).split("\n")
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


def _dedented(text: str) -> tuple[str, int]:
    lines = text.split("\n")
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    margin = first[: len(first) - len(first.lstrip(" \t"))]
    return "\n".join(line.removeprefix(margin) for line in lines), len(margin)


def _as_python(text: str) -> str:
    """A cell with IPython's own syntax replaced. Lines, and the columns of Python code, stay as they are."""
    magic = re.match(r"(?:[ \t]*(?:#.*)?\n)*+%%(\w*)", text)
    if magic and magic[1] not in _PYTHON_CELL_MAGICS:
        return "\n" * text.count("\n")
    parts = []
    start = 0
    while start <= len(text):
        line_end = text.find("\n", start)
        line = text[start:] if line_end < 0 else text[start:line_end]
        code = line.lstrip(" \t")
        margin = line[: len(line) - len(code)]
        captured = re.match(_CAPTURED_ESCAPE, code)
        if re.match(r"%time +(?!(?:for|while|with|if)\b)\w", code):
            end = statement_end(text, start)
            parts.append(text[start:end].replace("%time", "pass;", 1))
        elif captured or re.match(_ESCAPE, code):
            continued = re.compile(r"(?:.*\\\n)*+.*").match(text, start)
            end = continued.end() if continued else len(text)
            stand_in = f"{captured[1]}get_ipython()" if captured else "pass"
            parts.append(margin + stand_in + "\n" * text.count("\n", start, end))
        else:
            end = statement_end(text, start)
            parts.append(text[start:end])
        start = end + 1
    return "\n".join(parts)

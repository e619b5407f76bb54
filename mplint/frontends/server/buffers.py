"""What the editor has open, in the form that the driver reads."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import Workspace

from mplint.base.reading import MAX_FILE_BYTES, SourceError, decode_text, parse_python, read_bytes, unix_line_ends
from mplint.base.writing import encode_python
from mplint.ir.limits import UnreadableCodeError
from mplint.ir.stack import with_deep_stack
from mplint.workspace.documents import read_documents
from mplint.workspace.notebook import MAX_NOTEBOOK_BYTES
from mplint.workspace.roots import absolute
from mplint.workspace.source import load_code, load_text
from mplint.workspace.walk import CONFIG_SUFFIXES


@dataclass(frozen=True)
class Part:
    """A text document: a file, or one cell."""

    uri: str
    text: str
    version: int | None = None
    is_code: bool = True


@dataclass(frozen=True)
class Buffer:
    """A file or notebook at one moment."""

    path: Path
    parts: tuple[Part, ...]
    is_notebook: bool = False

    def part(self, cell: int | None) -> Part:
        return self.parts[(cell or 1) - 1]

    def encoded(self) -> bytes:
        if self.is_notebook:
            cells = [{"cell_type": "code" if part.is_code else "raw", "source": part.text} for part in self.parts]
            return json.dumps({"cells": [*cells, {"outputs": _saved_outputs(self.path)}]}).encode()
        return encode_python(self.parts[0].text)


def path_of(uri: str) -> Path | None:
    name = to_fs_path(uri) if uri.startswith("file:") else None
    return absolute(name) if name else None


def open_buffers(workspace: Workspace) -> dict[Path, Buffer]:
    return {buffer.path: buffer for buffer in (*_files(workspace), *_notebooks(workspace))}


class LastGood:
    """Keeps each buffer as it last parsed, so that a half-typed file keeps its findings and those that it causes."""

    def __init__(self) -> None:
        self._seen: Mapping[Path, Buffer] = {}
        self._good: dict[Path, Buffer] = {}

    def update(self, buffers: Mapping[Path, Buffer]) -> dict[Path, Buffer]:
        """The buffers to analyse. One that has never parsed is left to its file, if it has one."""
        good = {}
        for path, buffer in buffers.items():
            if buffer != self._seen.get(path) and _parses(buffer):
                good[path] = buffer
            elif path in self._good:
                good[path] = self._good[path]
        self._seen, self._good = buffers, good
        return good


def _files(workspace: Workspace) -> Iterator[Buffer]:
    for document in workspace.text_documents.values():
        path = None if workspace.get_notebook_document(cell_uri=document.uri) else path_of(document.uri)
        if path and (path.suffix.lower() in (".py", ".pyw", *CONFIG_SUFFIXES) or document.language_id == "python"):
            yield Buffer(path, (Part(document.uri, unix_line_ends(document.source), document.version),))


def _notebooks(workspace: Workspace) -> Iterator[Buffer]:
    def part(cell: types.NotebookCell) -> Part:
        document = workspace.get_text_document(cell.document)
        is_code = cell.kind == types.NotebookCellKind.Code and document.language_id == "python"
        return Part(cell.document, unix_line_ends(document.source) if is_code else "", document.version, is_code)

    for notebook in workspace.notebook_documents.values():
        if (path := path_of(notebook.uri)) and path.suffix == ".ipynb":
            yield Buffer(path, tuple(map(part, notebook.cells)), is_notebook=True)


def _saved_outputs(path: Path) -> list[object]:
    """They show on which system the notebook runs, and an editor does not send them."""
    with contextlib.suppress(OSError, SourceError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return _printed_outputs(path, path.stat().st_mtime_ns)
    return []


@functools.lru_cache(maxsize=16)
def _printed_outputs(path: Path, _saved_at: int) -> list[object]:
    cells = json.loads(decode_text(path, read_bytes(path, MAX_NOTEBOOK_BYTES)))["cells"]
    return [output for cell in cells for output in cell.get("outputs", ()) if "data" not in output]


def _parses(buffer: Buffer) -> bool:
    path, data = buffer.path, buffer.encoded()
    try:
        if path.suffix.lower() in CONFIG_SUFFIXES:
            read_documents(load_text(path, data))
            return True
        return len(data) <= MAX_FILE_BYTES and with_deep_stack(lambda: _is_python(load_code(path, data).text))
    except SourceError:
        return False


def _is_python(text: str) -> bool:
    if parse_python(text):
        return True
    from mplint.ir.parse import parse

    with contextlib.suppress(UnreadableCodeError):
        parse(text)  # The syntax may be newer than this interpreter.
        return True
    return False

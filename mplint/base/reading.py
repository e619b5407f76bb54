"""Reads and decodes the files of a project, whatever they turn out to be."""

from __future__ import annotations

import codecs
import errno
import io
import os
import re
import stat
import tokenize
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import ast

MEBIBYTE = 1 << 20
MAX_FILE_BYTES = 10 * MEBIBYTE
#: How deep the values of a YAML, JSON or TOML file may be nested.
MAX_DEPTH = 100
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"

_MAX_HEAD_BYTES = 2048
_TOML_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_WIDE_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class SourceError(Exception):
    """A file cannot be read, decoded or parsed."""

    def __init__(self, path: Path, cause: str, row: int = 1, column: int = 1) -> None:
        super().__init__(path, cause, row, column)
        self.path = path
        self.cause = cause
        self.row = row
        self.column = column

    def __str__(self) -> str:
        return f"{self.path}:{self.row}:{self.column}: {self.cause}"


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The contents of a regular file. Pipes and devices are refused unopened, as reading them may never end."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise SourceError(path, "not a regular file")
        if status.st_size > limit:
            raise SourceError(path, f"larger than the limit of {limit // MEBIBYTE} MiB")
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise SourceError(path, "a loop of symbolic links") from None
        if error.errno == errno.ENOENT and os.path.islink(path):
            raise SourceError(path, "a symbolic link to a file that does not exist") from None
        raise SourceError(path, f"cannot be read: {error.strerror or error}") from None


def decode_python(path: Path, data: bytes) -> tuple[str, str]:
    """The text of a Python file as the interpreter reads it, and its encoding."""
    if data.startswith(tuple(bom for bom, _ in _WIDE_BOMS)):
        raise SourceError(path, "saved as UTF-16 or UTF-32, which Python cannot run; save it as UTF-8")
    if (nul := data.find(b"\0")) >= 0:
        raise SourceError(path, "contains a NUL byte", *_place(data, nul))
    # `tokenize` wants the first two lines in UTF-8, which the interpreter does not.
    head = unix_line_ends(data[:_MAX_HEAD_BYTES].decode(errors="replace")).encode()
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(head).readline)
    except SyntaxError as error:
        raise SourceError(path, f"declares the unusable encoding `{error.msg.rpartition(': ')[2]}`") from None
    try:
        text = data.decode(encoding)
        if encoding != "utf-8":
            text.encode()  # Some codecs yield lone surrogates, which no parser takes.
    except UnicodeDecodeError as error:
        cause = f"not valid {encoding.removesuffix('-sig')}; save it as UTF-8 or declare its encoding"
        raise SourceError(path, cause, *_place(error.object, error.start)) from None
    except (LookupError, ValueError):
        raise SourceError(path, f"declares the unusable encoding `{encoding}`") from None
    return unix_line_ends(text), encoding


def parse_python(text: str | bytes) -> ast.Module | None:
    """None if this interpreter cannot parse the text."""
    import ast

    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def decode_text(path: Path, data: bytes) -> str:
    """The text of a settings, config or notebook file, also as Windows editors save them."""
    wide = next((name for bom, name in _WIDE_BOMS if data.startswith(bom)), None)
    if wide is None and b"\0" in data[:2]:
        wide = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        return unix_line_ends(data.decode(wide or "utf-8-sig"))
    except UnicodeDecodeError:
        if wide:
            raise SourceError(path, f"not valid {wide}") from None
        # A legacy code page. Keys and numbers are ASCII in all of them.
        return unix_line_ends(data.decode("cp1252", "replace"))


def parse_toml(text: str) -> dict[str, Any]:
    """Raises `ValueError` for whatever is wrong with the text."""
    import tomllib

    # tomllib takes quadratic time and memory over a long dotted key.
    if re.search(rf"(?:{_TOML_KEY_PART}){{{MAX_DEPTH}}}", text):
        raise ValueError(TOO_DEEP)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def unix_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _place(data: bytes, offset: int) -> tuple[int, int]:
    before = unix_line_ends(data[:offset].decode("utf-8", "replace"))
    return before.count("\n") + 1, len(before) - before.rfind("\n")

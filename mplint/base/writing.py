"""Writes a file so that a reader, a crash or a full disk never meets half of it."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import stat
import time
from pathlib import Path

_PAUSES_S = (0, 0.05, 0.15, 0.3, 0.5)


class FileChangedError(Exception):
    """Someone else has written to the file."""


def encode_python(text: str) -> bytes:
    """Python source that another program has decoded, as it would be saved: in the encoding that it declares."""
    import tokenize

    text = text.removeprefix("\ufeff")
    data = text.encode(errors="replace")
    with contextlib.suppress(SyntaxError, LookupError, UnicodeError):  # Then it could not be saved so either.
        return text.encode(tokenize.detect_encoding(io.BytesIO(data).readline)[0])
    return data


def write_atomically(path: Path, data: bytes, *, durable: bool = False, expected: bytes | None = None) -> None:
    """Replace the file, keeping its mode and owner. After any error the old contents are intact.

    A `durable` write also survives a power cut. Raises `FileChangedError` if the file holds neither `expected` nor
    `data`, and otherwise `OSError`.
    """
    # No source suffix: a copy that a killed run leaves behind is never taken for code.
    scratch = path.with_name(f".mplint-{os.urandom(8).hex()}.tmp")
    try:
        with open(scratch, "xb") as file:
            _copy_permissions(path, scratch)  # first, so that a private file's text is never open to others
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        _replace(scratch, path, None if expected is None else (expected, data))
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(scratch)
        raise


def _replace(scratch: Path, path: Path, acceptable: tuple[bytes, ...] | None) -> None:
    """Windows refuses while any program has the file open, as virus scanners and indexers do for a moment."""
    for pause_s in _PAUSES_S:
        time.sleep(pause_s)
        try:
            if acceptable is not None and path.read_bytes() not in acceptable:
                raise FileChangedError
            os.replace(scratch, path)
            return
        except PermissionError:
            if os.name != "nt":
                raise
    raise PermissionError(errno.EACCES, "another program has it open, or access is denied")


def _copy_permissions(original: Path, copy: Path) -> None:
    try:
        status = os.stat(original)
    except FileNotFoundError:
        return
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):  # Only root may give a file away, and some file systems have no owners.
            os.chown(copy, status.st_uid, status.st_gid)
    os.chmod(copy, stat.S_IMODE(status.st_mode))

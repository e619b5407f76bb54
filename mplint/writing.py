"""Writes a file so that a reader, a crash or a full disk never meets half of it."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    """Replace the file, keeping its mode. Raises `OSError`, and then the old contents are intact."""
    scratch = path.with_name(f".{os.urandom(8).hex()}.mplint")
    try:
        with open(scratch, "xb") as file:
            file.write(data)
        with contextlib.suppress(FileNotFoundError):
            os.chmod(scratch, stat.S_IMODE(os.stat(path).st_mode))
        os.replace(scratch, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(scratch)
        raise

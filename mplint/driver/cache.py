"""A store of bytes in the user's cache folder. It is never in the tree, where a repository could forge it."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from mplint import __version__
from mplint.base.catalogue import CHECKS_FOLDER
from mplint.base.reading import MEBIBYTE, SourceError, read_bytes
from mplint.base.writing import write_atomically

_DAY = 24 * 3600
_KEEP_DAYS = 30
_MAX_ENTRY_BYTES = 512 * MEBIBYTE
_CHECKSUM_BYTES = 32


@dataclass(frozen=True)
class Store:
    """Nothing here raises: an entry that is damaged, or cannot be read or written, is simply absent."""

    folder: Path

    def get(self, key: str) -> bytes | None:
        try:
            entry = read_bytes(self._path(key), _MAX_ENTRY_BYTES)
        except SourceError:
            return None
        data = entry[_CHECKSUM_BYTES:]
        return data if entry[:_CHECKSUM_BYTES] == _checksum(key, data) else None

    def put(self, key: str, data: bytes) -> None:
        with contextlib.suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self._path(key), _checksum(key, data) + data)

    def prune(self) -> None:
        """Drop old entries, of every version. Looks at most once a day."""
        stamp = self.folder.parent / "mplint-last-pruned"
        now = time.time()
        with contextlib.suppress(OSError):
            if stamp.exists() and now - stamp.stat().st_mtime < _DAY:
                return
            stamp.touch()
            # The user may have named a folder that holds other things, so only our own names are touched.
            for folder in self.folder.parent.iterdir():
                if re.fullmatch(r"mplint-[\w.]+-[0-9a-f]{16}", folder.name):
                    for entry in folder.iterdir():
                        if now - entry.stat().st_mtime > _KEEP_DAYS * _DAY:
                            entry.unlink()
                    with contextlib.suppress(OSError):
                        folder.rmdir()

    def _path(self, key: str) -> Path:
        return self.folder / _checksum(key, b"").hex()[:40]


def open_store() -> Store | None:
    """The store of this very build of mplint; None if the user has no cache folder."""
    named = os.environ.get("MPLINT_CACHE_DIR")
    base = os.path.abspath(named) if named else platformdirs.user_cache_dir("mplint", appauthor=False, opinion=False)
    return Store(Path(base, f"mplint-{__version__}-{_build_digest()}")) if os.path.isabs(base) else None


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode(errors="backslashreplace") + b"\0" + data).digest()


@functools.cache
def _build_digest() -> str:
    """Changes with mplint's own code and models, so that an edited checkout never reads stale results."""
    digest = hashlib.sha256(repr(sys.version_info[:2]).encode())
    for top in (Path(__file__).parent.parent, CHECKS_FOLDER):
        for folder, inner, names in os.walk(top):
            inner[:] = sorted(set(inner) - {"__pycache__", "checks", "examples", "runtime"})
            for name in sorted(names):
                if name.endswith((".py", ".toml")):
                    with contextlib.suppress(OSError), open(os.path.join(folder, name), "rb") as file:
                        digest.update(name.encode() + file.read())
    return digest.hexdigest()[:16]

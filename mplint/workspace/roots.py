"""Decides which project a path belongs to."""

from __future__ import annotations

import os
from pathlib import Path

from mplint.base.reading import SourceError, read_bytes
from mplint.base.settings import SettingsError, load_settings

_PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def absolute(path: str | os.PathLike[str]) -> Path:
    """The path with its folders resolved. A link to a file keeps its own name, as it does when imported."""
    if os.path.isdir(path):
        return Path(os.path.realpath(path))
    folder, name = os.path.split(path)
    return Path(os.path.realpath(folder or "."), name)


def marked_root(path: Path) -> Path | None:
    """The nearest folder with settings or version control."""
    for folder in _upwards(path):
        if is_root(folder):
            return folder
    return None


def implied_root(path: Path) -> Path:
    """The root when nothing marks one: the nearest packaged folder, else the folder that holds the package."""
    folders = _upwards(path)
    for folder in folders:
        if not is_shared_folder(folder) and any(os.path.isfile(folder / name) for name in _PACKAGING_FILES):
            return folder if not os.path.isfile(folder / "__init__.py") else _above_package(folder)
    return _above_package(folders[0])


def is_root(folder: Path) -> bool:
    if holds_repository(folder) and not is_shared_folder(folder):
        return True
    try:
        return load_settings(folder) is not None
    except SettingsError:
        return True  # Opening the project reports it.


def holds_repository(folder: Path) -> bool:
    """Whether a repository starts here. A submodule does not count: it is part of the project that uses it."""
    if os.path.isdir(folder / ".git") or os.path.isdir(folder / ".hg"):
        return True
    try:
        return b"/modules/" not in read_bytes(folder / ".git")
    except SourceError:
        return False


def is_shared_folder(folder: Path) -> bool:
    """Whether a folder holds unrelated things, so that a script in it must not pull them all in."""
    if folder == folder.parent or folder.name in ("site-packages", "dist-packages"):
        return True
    home = os.path.expanduser("~")
    known = [home, "/tmp", "/var/tmp", *(os.path.join(home, name) for name in ("Desktop", "Documents", "Downloads"))]
    known += filter(None, map(os.environ.get, ("TMPDIR", "TEMP", "TMP")))
    return any(
        os.path.basename(other.rstrip(os.sep)) == folder.name and folder == Path(os.path.realpath(other))
        for other in known
    )


def _upwards(path: Path) -> list[Path]:
    folders = []
    for folder in (path, *path.parents) if os.path.isdir(path) else path.parents:
        folders.append(folder)
        if folder.name in ("site-packages", "dist-packages"):
            break  # An installed package is no part of the repository that holds the environment.
    return folders


def _above_package(folder: Path) -> Path:
    while os.path.isfile(folder / "__init__.py") and folder != folder.parent and not _is_download(folder):
        folder = folder.parent
    return folder


def _is_download(folder: Path) -> bool:
    """Whether this is the top of an unpacked repository, whatever `__init__.py` lies in it."""
    return not folder.name.isidentifier() or os.path.isfile(folder / "requirements.txt")

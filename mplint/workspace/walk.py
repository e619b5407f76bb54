"""Lists the files of one project."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from mplint.base.reading import SourceError, decode_text, read_bytes
from mplint.base.settings import SETTINGS_FILES
from mplint.workspace.patterns import Patterns
from mplint.workspace.roots import holds_repository, is_root, is_shared_folder

DEFAULT_EXCLUDES = frozenset(
    {
        *(".bzr", ".direnv", ".eggs", ".git", ".git-rewrite", ".hg", ".ipynb_checkpoints", ".mypy_cache", ".nox"),
        *(".pants.d", ".pixi", ".pyenv", ".pytest_cache", ".pytype", ".ruff_cache", ".svn", ".tox", ".venv"),
        *(".vscode", "__MACOSX", "__pycache__", "__pypackages__", "_build", "buck-out", "dist", "node_modules"),
        *("site-packages", "venv"),
    }
)
CODE_SUFFIXES = (".py", ".pyw", ".ipynb")
CONFIG_SUFFIXES = (".yaml", ".yml", ".json", ".toml")
WINDOWS_LAUNCHER_SUFFIXES = (".bat", ".cmd", ".ps1")
SHELL_LAUNCHER_SUFFIXES = (".sh", ".bash", ".zsh", ".command", ".slurm", ".sbatch")
_OTHER_SUFFIXES = CONFIG_SUFFIXES + WINDOWS_LAUNCHER_SUFFIXES + SHELL_LAUNCHER_SUFFIXES
# Files that say where the project runs, by their path from the root.
_METADATA = re.compile(
    r"(?i)pyproject\.toml|setup\.(?:cfg|py)|PKG-INFO|[^/]+\.dist-info/METADATA|\.python-version|Pipfile(?:\.lock)?"
    r"|(?:uv|poetry|pdm)\.lock|pylock\.toml|[^/.][^/]*\.ya?ml"
    r"|(?:requirements/[^/]+|[^/]*(?:requirements|constraints)[^/]*)\.(?:txt|in)"
)

_ROOT_MARKERS = (".git", ".hg", *SETTINGS_FILES)

#: A folder with more holds a data set, which would take minutes to read.
_MAX_JSON_FILES = 500
#: The same at any depth, for a folder with no code in it.
_MAX_JSON_BELOW = 2_000

_Ignores = tuple[tuple[str, Patterns], ...]


@dataclass
class Listing:
    code: set[Path] = field(default_factory=set)
    #: Configs and launchers.
    other: set[Path] = field(default_factory=set)
    metadata: set[Path] = field(default_factory=set)
    #: Folders that are projects of their own.
    nested: set[Path] = field(default_factory=set)
    #: The other projects of the same workspace whose code is listed too, because imports link it with this one's.
    members: set[Path] = field(default_factory=set)
    #: The files of those, which are only there to be read.
    borrowed: set[Path] = field(default_factory=set)
    #: Folders that could not be listed, and why.
    closed: dict[Path, str] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)


def list_files(root: Path, exclude: Iterable[str], named: Iterable[Path] = ()) -> Listing:
    """The files under `root`, and those under the `named` paths even if they are excluded."""
    walker = _Walker(root, Patterns.from_settings(exclude))
    named = list(named)
    if root in named or not named or not is_shared_folder(root):
        walker.walk(root, _ignores_above(root))
    elif not root.name.endswith("-packages"):
        walker.walk(root, (), into_folders=False)
    walker.listing.other -= _data_sets(walker.listing)
    for path in sorted(named):
        top = root / path.relative_to(root).parts[0] if path != root else root
        if is_shared_folder(root) and str(top) not in walker.listing.folders and os.path.isdir(top):
            walker.walk(top, ())
        if not os.path.isdir(path):
            if path.name.lower().endswith(_OTHER_SUFFIXES):
                walker.listing.other.add(path)
            elif _is_code(path):
                walker.listing.code.add(path)
        elif str(path) not in walker.listing.folders:
            walker.walk(path, ())
    return walker.listing


def _data_sets(listing: Listing) -> set[Path]:
    found = [path for path in listing.other if path.suffix == ".json"]
    if len(found) <= _MAX_JSON_BELOW:
        return set()
    with_code = {folder for path in listing.code for folder in path.parents}
    by_folder: dict[Path, list[Path]] = {}
    for path in found:
        top = next((folder for folder in reversed(path.parents) if folder not in with_code), path)
        by_folder.setdefault(top, []).append(path)
    return {path for paths in by_folder.values() if len(paths) > _MAX_JSON_BELOW for path in paths}


def is_excluded(root: Path, exclude: Iterable[str], path: Path) -> bool:
    """Whether the default excludes or the user's cover this path."""
    relative = path.relative_to(root)
    slash = "/" if os.path.isdir(path) else ""
    return path != root and (
        any(_is_default_exclude(str(root / part), part.name) for part in (relative, *relative.parents))
        or bool(Patterns.from_settings(exclude).verdict(relative.as_posix() + slash))
    )


def _is_default_exclude(path: str, name: str) -> bool:
    """A `build` folder holds copies of the sources, unless it is a package of the project's."""
    if name == "build":
        return os.path.isdir(path) and not os.path.isfile(os.path.join(path, "__init__.py"))
    return name in DEFAULT_EXCLUDES


def _is_code(path: Path) -> bool:
    """Whether a file that the user named is Python: `mplint *` also names the README."""
    if path.name.endswith(CODE_SUFFIXES):
        return True
    try:
        return re.match(rb"#!.*(?:python|uv run)", read_bytes(path)) is not None
    except SourceError:
        return not path.suffix


class _Walker:
    def __init__(self, root: Path, exclude: Patterns) -> None:
        self.root = str(root)
        self.exclude = exclude
        self.listing = Listing()

    def walk(self, top: Path, inherited: _Ignores, *, into_folders: bool = True) -> None:
        pending = [(str(top), inherited)]
        while pending:
            folder, ignores = pending.pop()
            try:
                with os.scandir(folder) as scan:
                    entries = {entry.name: entry for entry in scan}
            except OSError as error:
                self.listing.closed[Path(folder)] = f"the folder cannot be read: {error.strerror or error}"
                continue
            if folder != str(top):
                if "pyvenv.cfg" in entries or "conda-meta" in entries:
                    continue
                if not entries.keys().isdisjoint(_ROOT_MARKERS) and is_root(Path(folder)):
                    self.listing.nested.add(Path(folder))
                    continue
            self.listing.folders.add(folder)
            if ".gitignore" in entries or ".git" in entries:
                ignores = (*ignores, *_ignores_in(Path(folder)))
            if len(entries) > _MAX_JSON_FILES and sum(name.endswith(".json") for name in entries) > _MAX_JSON_FILES:
                entries = {name: entry for name, entry in entries.items() if not name.endswith(".json")}
            for entry in entries.values():
                if not entry.is_dir(follow_symlinks=False):
                    self._add_file(entry, ignores)
                elif into_folders and not (
                    _is_default_exclude(entry.path, entry.name) or self._skips(entry.path, "/", ignores)
                ):
                    pending.append((entry.path, ignores))

    def _add_file(self, entry: os.DirEntry[str], ignores: _Ignores) -> None:
        name = entry.name
        # Metadata counts even when ignored: `.python-version` and lock files often are.
        if _METADATA.fullmatch(_relative(entry.path, self.root)):
            self.listing.metadata.add(Path(entry.path))
        if name.startswith(("._", ".#")):  # macOS resource forks and Emacs locks.
            return
        if name.endswith(CODE_SUFFIXES):
            kind = self.listing.code
        elif name.lower().endswith(_OTHER_SUFFIXES):
            kind = self.listing.other
        else:
            return
        if not self._skips(entry.path, "", ignores) and not (entry.is_symlink() and os.path.isdir(entry.path)):
            kind.add(Path(entry.path))

    def _skips(self, path: str, slash: str, ignores: _Ignores) -> bool:
        if self.exclude.verdict_on_entry(_relative(path, self.root) + slash):
            return True
        for base, patterns in reversed(ignores):
            verdict = patterns.verdict_on_entry(_relative(path, base) + slash)
            if verdict is not None:
                return verdict
        return False


def _relative(path: str, base: str) -> str:
    return path[len(base) :].lstrip(os.sep).replace(os.sep, "/")


def _ignores_in(folder: Path) -> _Ignores:
    lines: list[str] = []
    for path in (folder / ".git" / "info" / "exclude", folder / ".gitignore"):
        try:
            lines += decode_text(path, read_bytes(path)).split("\n")
        except SourceError:
            continue
    return ((str(folder), Patterns(line for line in lines if line.strip() and not line.startswith("#"))),)


def _ignores_above(root: Path) -> _Ignores:
    """The ignore files between the top of the repository and `root`, unless they ignore `root` itself."""
    ignores: _Ignores = ()
    if holds_repository(root):
        return ()
    for folder in root.parents:
        if is_shared_folder(folder):
            break
        ignores = (*_ignores_in(folder), *ignores)
        if holds_repository(folder):
            hidden = any(patterns.verdict(_relative(str(root), base) + "/") for base, patterns in ignores)
            return () if hidden else ignores
    return ()

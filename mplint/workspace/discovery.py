"""Turns the paths that a user names into projects."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from mplint.base.settings import Settings, SettingsError, did_you_mean, load_settings
from mplint.workspace.members import Workspaces
from mplint.workspace.roots import absolute, implied_root, is_shared_folder, marked_root
from mplint.workspace.tree import Project
from mplint.workspace.walk import is_excluded, list_files


@dataclass(frozen=True)
class Scope:
    """A whole project, and the part of it that the user asked about."""

    project: Project
    asked: frozenset[Path]
    #: What the user asked about in any project.
    named: frozenset[Path] = frozenset()

    def covers(self, path: Path) -> bool:
        is_asked = path in self.asked or str(path).startswith(self._folder_prefixes)
        return is_asked and path not in self.project.listing.borrowed

    def is_shown(self, path: Path) -> bool:
        """Whether this run reports on the file, in this project or in another of its workspace."""
        is_borrowed = path in self.project.listing.borrowed
        return self.covers(path) or (is_borrowed and not self.named.isdisjoint((path, *path.parents)))

    @functools.cached_property
    def code_files(self) -> list[Path]:
        return [path for path in self.project.code_files if self.covers(path)]

    @functools.cached_property
    def _folder_prefixes(self) -> tuple[str, ...]:
        return tuple(os.path.join(path, "") for path in self.asked if os.path.isdir(path))


def discover(
    paths: Iterable[str | os.PathLike[str]],
    adjust: Callable[[Settings], Settings] = lambda settings: settings,
    *,
    force_exclude: bool = False,
    overlay: Mapping[Path, bytes] | None = None,
) -> list[Scope]:
    """The projects that hold these paths or lie under them. `adjust` applies the caller's options to each."""
    overlay = overlay or {}
    pending = _by_root([_existing(path, overlay) for path in paths])
    named = frozenset[Path]().union(*pending.values())
    scopes = []
    workspaces = Workspaces(overlay)
    while pending:
        root = min(pending)  # An outer project comes first, as it may add the ones inside it.
        asked = pending.pop(root)
        settings = adjust(load_settings(root) or Settings())
        if force_exclude:
            asked = {path for path in asked if not is_excluded(root, settings.exclude, path)}
        if not asked:
            continue
        listing = list_files(root, settings.exclude, asked)
        listing.code.update(asked.intersection(overlay) - listing.other)
        workspaces.lend_to(root, listing)
        scope = Scope(Project(root, settings, listing, overlay), frozenset(asked), named)
        scopes.append(scope)
        for nested in filter(scope.covers, listing.nested):
            pending.setdefault(nested, set()).add(nested)
    return scopes


def _by_root(paths: list[Path]) -> dict[Path, set[Path]]:
    # One look-up a folder: pre-commit names thousands of files.
    folders = {path: path if os.path.isdir(path) else path.parent for path in paths}
    marked = {folder: marked_root(folder / "_") for folder in set(folders.values())}
    implied = {folder: implied_root(folder / "_") for folder, root in marked.items() if root is None}
    outer = sorted(root for root in set(implied.values()) if not is_shared_folder(root))
    grouped: dict[Path, set[Path]] = {}
    for path, folder in folders.items():
        # Unmarked folders that are named together and lie one in the other are one project.
        root = marked[folder] or next((root for root in outer if folder.is_relative_to(root)), implied[folder])
        grouped.setdefault(root, set()).add(path)
    return grouped


def _existing(given: str | os.PathLike[str], overlay: Mapping[Path, bytes]) -> Path:
    name = os.fspath(given)
    if name and "\0" not in name and (os.path.lexists(name) or absolute(name) in overlay):
        return absolute(name)
    folder = os.path.dirname(name.rstrip("/" + os.sep))
    try:
        siblings = [os.path.join(folder, entry) for entry in sorted(os.listdir(folder or "."))]
    except PermissionError as error:
        raise SettingsError(f"`{name}` cannot be read: {error.strerror}") from None
    except (OSError, ValueError):
        siblings = []
    raise SettingsError(f"no such file or folder: `{name}`{did_you_mean(name, siblings)}")

"""A folder with settings of its own is a project, but values still flow between it and the repository around it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from mplint.base.reading import SourceError, read_bytes
from mplint.base.settings import Settings, SettingsError, load_settings
from mplint.workspace.roots import holds_repository, is_root, is_shared_folder
from mplint.workspace.walk import Listing, list_files


class Workspaces:
    def __init__(self, overlay: Mapping[Path, bytes]) -> None:
        self._overlay = overlay
        self._listings: dict[Path, Listing] = {}
        self._imports: dict[Path, dict[Path, set[Path]]] = {}

    def lend_to(self, root: Path, listing: Listing) -> None:
        """Add the code of the projects that this one imports, and of those that import it."""
        top = _top_of_workspace(root)
        if top == root and all(map(holds_repository, listing.nested)):
            return
        if top not in self._imports:
            self._imports[top] = self._imports_between(self._members(top))
        imports = self._imports[top]
        linked = [root, *(member for member in imports if root in _reachable(member, imports))]
        listing.members = {other for member in linked for other in _reachable(member, imports)} - {root}
        listing.borrowed = {path for member in listing.members for path in self._listings[member].code} - listing.code
        listing.code |= listing.borrowed

    def _members(self, top: Path) -> list[Path]:
        members = [top]
        for member in members:
            try:
                settings = load_settings(member) or Settings()
            except SettingsError:
                settings = Settings()  # Checking that member reports it.
            self._listings[member] = list_files(member, settings.exclude)
            members += sorted(folder for folder in self._listings[member].nested if not holds_repository(folder))
        return members

    def _imports_between(self, members: list[Path]) -> dict[Path, set[Path]]:
        from mplint.workspace.imported import imported_names

        offered = {member: _import_names(member, self._listings[member], members[0]) for member in members}
        everything = set[bytes]().union(*offered.values())
        imports = {}
        for member in members:
            foreign = everything - _import_names(member, self._listings[member], member)
            names = (name for path in self._listings[member].code for name in imported_names(self._data(path), foreign))
            used = {name.partition(".")[0].encode() for name in names}
            imports[member] = {other for other in members if used & offered[other]}
        return imports

    def _data(self, path: Path) -> bytes:
        try:
            data = self._overlay.get(path) or read_bytes(path)
        except SourceError:
            return b""
        # Enough of JSON for the imports of a notebook to stand on lines of their own.
        return data.replace(b"\\n", b"\n").replace(b'"', b"\n") if path.suffix == ".ipynb" else data


def _top_of_workspace(root: Path) -> Path:
    """The outermost folder with settings or packaging, within the same repository."""
    top = root
    for folder in (root, *root.parents):
        if is_shared_folder(folder):
            break
        if is_root(folder) or os.path.isfile(folder / "pyproject.toml"):
            top = folder
        if holds_repository(folder):
            break
    return top


def _import_names(member: Path, listing: Listing, top: Path) -> set[bytes]:
    """What an import of the member's code can begin with."""
    names = set()
    for path in listing.code:
        for base in (member, member / "src", top):
            if path.suffix == ".py" and path.is_relative_to(base):
                names.add(path.relative_to(base).parts[0].removesuffix(".py"))
        if path.name == "__init__.py" and path.parent.parent / "__init__.py" not in listing.code:
            names.add(path.parent.name)
    return set(map(os.fsencode, names))


def _reachable(start: Path, imports: dict[Path, set[Path]]) -> list[Path]:
    found = [start]
    for member in found:
        found += imports.get(member, set()).difference(found)
    return found

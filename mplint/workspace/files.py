"""The contents of a project's files."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from mplint.base.reading import MAX_FILE_BYTES, MEBIBYTE, SourceError, read_bytes
from mplint.base.settings import Settings
from mplint.workspace.footprint import Footprint
from mplint.workspace.notebook import MAX_NOTEBOOK_BYTES
from mplint.workspace.source import Source, load_code, load_text
from mplint.workspace.walk import CONFIG_SUFFIXES, Listing

#: A larger YAML, JSON or TOML file is data, not configuration.
MAX_CONFIG_BYTES = MEBIBYTE
_ODD_SPACE = re.compile("[\xa0\u2000-\u200b\u202f\u205f\u3000\ufeff]")


class InstalledModule(NamedTuple):
    name: str
    #: The name and version of what installed it.
    distribution: str
    #: The parts that the project leads to, each on its own line.
    text: str
    #: The files of the project whose imports lead to it.
    users: frozenset[Path]


class Files:
    """Each file is read once, so that everything in a run sees the same contents."""

    def __init__(
        self,
        root: Path,
        settings: Settings,
        listing: Listing,
        overlay: Mapping[Path, bytes] | None = None,
        *,
        installed: Mapping[Path, InstalledModule] | None = None,
    ) -> None:
        self.root = root
        self.settings = settings
        self.listing = listing
        #: Analysed along with the project's own code, but never reported in or written to.
        self.installed = installed or {}
        self.code_files = (*sorted(listing.code, key=Path.as_posix), *sorted(self.installed, key=Path.as_posix))
        #: Configs and launchers.
        self.other_files = tuple(sorted(listing.other, key=Path.as_posix))
        self.metadata_files = tuple(sorted(listing.metadata, key=Path.as_posix))
        self._contents: dict[Path, bytes | SourceError] = dict(overlay or {})
        # Findings name the release, so whatever is cached by contents must depend on it too.
        self._contents.update((path, f"{m.text}\n# {m.distribution}".encode()) for path, m in self.installed.items())
        self._sources: dict[Path, Source] = {}
        self.footprint = Footprint()
        #: The installed version of each distribution, by a name such as `torch-geometric`.
        self.releases: Mapping[str, str] = {}

    def raw(self, path: Path) -> bytes:
        """The file's bytes, or those that overlay it. Raises `SourceError`."""
        contents = self._contents.get(path)
        if contents is None:
            try:
                contents = read_bytes(path, self._size_limit(path))
            except SourceError as error:
                contents = error
            self._contents[path] = contents
        if isinstance(contents, SourceError):
            raise contents
        return contents

    def data(self, path: Path) -> bytes:
        """Bytes to search for words, in UTF-8 if they are not ASCII. Empty when the file cannot be read."""
        self.footprint.opened.add(path)
        return self.unrecorded_data(path)

    def unrecorded_data(self, path: Path) -> bytes:
        """The same, for a caller that notes in the footprint what it learns."""
        try:
            if path.suffix == ".ipynb":
                return _searchable(self.unrecorded_source(path).text)
            raw = self.raw(path)
        except SourceError:
            return b""
        if raw.isascii() and b"\0" not in raw:
            return raw
        try:
            return _searchable(self._load(path).text)
        except SourceError:
            return raw

    def source(self, path: Path) -> Source:
        """The decoded text of any file of the project. Raises `SourceError`."""
        self.footprint.opened.add(path)
        return self.unrecorded_source(path)

    def matching(self, pattern: str) -> list[Path]:
        """The project's own code files in whose bytes the pattern is found."""
        search = re.compile(pattern.encode(errors="replace")).search
        own = (path for path in self.code_files if path not in self.installed)
        found = [path for path in own if search(self.unrecorded_data(path))]
        self.footprint.of_all(("bytes", "", pattern), found)
        return found

    def unrecorded_source(self, path: Path) -> Source:
        if path not in self._sources:
            self._sources[path] = self._load(path)
        return self._sources[path]

    def problem(self, path: Path) -> SourceError | None:
        """Why the file cannot be read or decoded, if it cannot."""
        try:
            self.unrecorded_source(path) if path.suffix == ".ipynb" else self._load(path)
        except SourceError as error:
            self.footprint.opened.add(path)
            return error
        return None

    def checksum(self, path: Path) -> int:
        """Cheap, and enough to tell that a file has been edited."""
        try:
            return zlib.crc32(self.raw(path))
        except SourceError:
            return -1

    def name_of(self, path: Path) -> str:
        """The path for a message: from the root, or from where an installed package is imported."""
        if module := self.installed.get(path):
            return "/".join(path.parts[-module.name.count(".") - 1 - (path.name == "__init__.py") :])
        return os.path.relpath(path, self.root).replace(os.sep, "/")

    def with_overlay(self, contents: Mapping[Path, bytes]) -> Self:
        """The same project with some files' contents replaced."""
        project = type(self)(self.root, self.settings, self.listing, installed=self.installed)
        project._contents = {**self._contents, **contents}
        project._sources = {path: source for path, source in self._sources.items() if path not in contents}
        project.releases = self.releases
        return project

    def with_installed(self, modules: Mapping[Path, InstalledModule], releases: Mapping[str, str]) -> Self:
        """The same project, with these modules among its code files."""
        installed = {path: module for path, module in modules.items() if path not in self.listing.code}
        project = type(self)(self.root, self.settings, self.listing, installed=installed)
        project._contents = {**self._contents, **project._contents}
        project._sources = {path: source for path, source in self._sources.items() if path not in installed}
        project.releases = releases
        return project

    def _load(self, path: Path) -> Source:
        if path in self.installed:
            return Source(path, self.installed[path].text)
        is_code = path in self.listing.code or path.suffix in (".py", ".ipynb")
        return (load_code if is_code else load_text)(path, self.raw(path))

    def _size_limit(self, path: Path) -> int:
        if path.suffix == ".ipynb":
            return MAX_NOTEBOOK_BYTES
        suffix = path.suffix.lower()
        is_config = suffix in (".yml", ".yaml") or (suffix in CONFIG_SUFFIXES and path not in self.listing.metadata)
        return MAX_CONFIG_BYTES if is_config else MAX_FILE_BYTES


def _searchable(text: str) -> bytes:
    """Spaces that Python refuses still part the words, so that a file which has them is read and reported."""
    return _ODD_SPACE.sub(" ", text).encode()

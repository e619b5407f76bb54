"""A project: its files, its settings and what they say about where it runs."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mplint.base.reading import MAX_FILE_BYTES, MEBIBYTE, SourceError, read_bytes
from mplint.base.settings import Settings, load_settings
from mplint.workspace.footprint import Footprint
from mplint.workspace.notebook import MAX_NOTEBOOK_BYTES
from mplint.workspace.roots import absolute
from mplint.workspace.source import Source, load_code, load_text
from mplint.workspace.walk import CONFIG_SUFFIXES, Listing, list_files

if TYPE_CHECKING:
    from mplint.workspace.config_files import ConfigFiles, ConfiguredClass, WorkerSetting
    from mplint.workspace.targets import Targets

#: A larger YAML, JSON or TOML file is data, not configuration.
MAX_CONFIG_BYTES = MEBIBYTE
_ODD_SPACE = re.compile("[\xa0\u2000-\u200b\u202f\u205f\u3000\ufeff]")


class Project:
    """Each file is read once, so that everything in a run sees the same contents."""

    def __init__(
        self, root: Path, settings: Settings, listing: Listing, overlay: Mapping[Path, bytes] | None = None
    ) -> None:
        self.root = root
        self.settings = settings
        self.listing = listing
        self.code_files = tuple(sorted(listing.code, key=Path.as_posix))
        #: Configs and launchers.
        self.other_files = tuple(sorted(listing.other, key=Path.as_posix))
        self.metadata_files = tuple(sorted(listing.metadata, key=Path.as_posix))
        self._contents: dict[Path, bytes | SourceError] = dict(overlay or {})
        self._sources: dict[Path, Source] = {}
        self.footprint = Footprint()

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
                return _searchable(self._source(path).text)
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
        return self._source(path)

    def matching(self, pattern: str) -> list[Path]:
        """The code files in whose bytes the pattern is found."""
        search = re.compile(pattern.encode(errors="replace")).search
        found = [path for path in self.code_files if search(self.unrecorded_data(path))]
        self.footprint.of_all(("bytes", "", pattern), found)
        return found

    def _source(self, path: Path) -> Source:
        if path not in self._sources:
            self._sources[path] = self._load(path)
        return self._sources[path]

    def problem(self, path: Path) -> SourceError | None:
        """Why the file cannot be read or decoded, if it cannot."""
        try:
            self._source(path) if path.suffix == ".ipynb" else self._load(path)
        except SourceError as error:
            self.footprint.opened.add(path)
            return error
        return None

    def with_overlay(self, contents: Mapping[Path, bytes]) -> Project:
        """The same project with some files' contents replaced."""
        project = Project(self.root, self.settings, self.listing)
        project._contents = {**self._contents, **contents}
        project._sources = {path: source for path, source in self._sources.items() if path not in contents}
        return project

    @functools.cached_property
    def targets(self) -> Targets:
        from mplint.workspace.targets import Targets

        return Targets(self)

    @functools.cached_property
    def configs(self) -> ConfigFiles:
        from mplint.workspace.config_files import ConfigFiles

        return ConfigFiles(self)

    @property
    def worker_settings(self) -> tuple[WorkerSetting, ...]:
        return self.configs.worker_settings

    def dotted_targets(self) -> tuple[ConfiguredClass, ...]:
        return self.configs.classes

    def _load(self, path: Path) -> Source:
        is_code = path in self.listing.code or path.suffix in (".py", ".ipynb")
        return (load_code if is_code else load_text)(path, self.raw(path))

    def _size_limit(self, path: Path) -> int:
        if path.suffix == ".ipynb":
            return MAX_NOTEBOOK_BYTES
        is_config = path.suffix.lower() in CONFIG_SUFFIXES and path not in self.listing.metadata
        return MAX_CONFIG_BYTES if is_config else MAX_FILE_BYTES


def _searchable(text: str) -> bytes:
    """Spaces that Python refuses still part the words, so that a file which has them is read and reported."""
    return _ODD_SPACE.sub(" ", text).encode()


def open_project(root: Path, settings: Settings | None = None) -> Project:
    """The project in exactly this folder, with the folder's own settings unless others are given."""
    root = absolute(root)
    settings = settings or load_settings(root) or Settings()
    return Project(root, settings, list_files(root, settings.exclude))

"""A project: its files, its settings and what they say about where it runs."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from mplint.base.settings import Settings, load_settings
from mplint.workspace.configured import ConfiguredFiles
from mplint.workspace.roots import absolute
from mplint.workspace.walk import list_files

if TYPE_CHECKING:
    from mplint.workspace.targets import Targets


class Project(ConfiguredFiles):
    @functools.cached_property
    def targets(self) -> Targets:
        from mplint.workspace.targets import Targets

        return Targets(self)


def open_project(root: Path, settings: Settings | None = None) -> Project:
    """The project in exactly this folder, with the folder's own settings unless others are given."""
    root = absolute(root)
    settings = settings or load_settings(root) or Settings()
    return Project(root, settings, list_files(root, settings.exclude))

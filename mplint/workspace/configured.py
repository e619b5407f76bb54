"""A project's files, and what its configs say. The config readers are only loaded when they are asked."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from mplint.workspace.files import Files

if TYPE_CHECKING:
    from mplint.workspace.config_files import ConfigFiles, ConfiguredClass, WorkerSetting


class ConfiguredFiles(Files):
    @functools.cached_property
    def configs(self) -> ConfigFiles:
        from mplint.workspace.config_files import ConfigFiles

        return ConfigFiles(self)

    @property
    def worker_settings(self) -> tuple[WorkerSetting, ...]:
        return self.configs.worker_settings

    def dotted_targets(self) -> tuple[ConfiguredClass, ...]:
        return self.configs.classes

"""Tells from its words that a project can have no finding, which spares loading the engine."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from mplint.workspace.tree import Project

#: Whatever starts processes is imported from one of these packages, or called with one of these words.
#: A test holds the list to the library models.
TRIGGERS = re.compile(
    rb"multiprocess|concurrent|fork|is_alive|num_proc|scheduler|torch|lightning|transformers|datasets|accelerate|monai"
    rb"|tqdm|joblib|pathos|pebble|mpire|gym|stable_baselines3|mmcv|mmengine|__reduce|__getstate__"
    rb"|ultralytics|ignite|loky|webdataset|dask|distributed|deepspeed|horovod|\bray\b"
)


def may_start_processes(project: Project, files: Collection[Path]) -> bool:
    return bool(project.settings.boundaries) or any(TRIGGERS.search(project.unrecorded_data(path)) for path in files)


def may_have_findings(project: Project) -> bool:
    return may_start_processes(project, project.code_files) or bool(project.worker_settings)

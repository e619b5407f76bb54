"""Tells from its words that a project can have no finding, which spares loading the engine."""

from __future__ import annotations

import re

from mplint.workspace.tree import Project

#: Whatever starts processes is imported from one of these packages, or called with one of these words.
#: A test holds the list to the library models.
TRIGGERS = re.compile(
    rb"multiprocess|concurrent|fork|is_alive|num_proc|scheduler|torch|lightning|transformers|datasets|accelerate|monai"
    rb"|tqdm|joblib|pathos|pebble|mpire|gym|stable_baselines3|mmcv|mmengine|dask|distributed|\bray\b"
)
#: Above this, the engine's own index is the quicker test.
_MOST_FILES = 50


def may_have_findings(project: Project) -> bool:
    if project.settings.boundaries or len(project.code_files) + len(project.other_files) > _MOST_FILES:
        return True
    return any(TRIGGERS.search(project.unrecorded_data(path)) for path in project.code_files) or any(
        b"worker" in project.data(path).lower() for path in project.other_files
    )

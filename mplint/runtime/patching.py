"""Changes a module as soon as the program has imported it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: The names of modules, each with a function that is given the module.
Patches = list[tuple[str, Callable[["Any"], None]]]


def patch_on_import(patches: Patches) -> None:
    for name, patch in patches:
        if name in sys.modules:
            patch(sys.modules[name])
    sys.meta_path.insert(0, _Finder(patches))


class _Finder:
    def __init__(self, patches: Patches) -> None:
        self._patches = patches
        self._names = {name for name, _ in patches}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._names or not (spec := PathFinder.find_spec(name, path)) or not spec.loader:
            return None
        execute = spec.loader.exec_module

        def execute_and_patch(module: Any) -> None:
            execute(module)
            for wanted, patch in self._patches:
                if module.__name__ == name == wanted:  # a zip file's modules share one loader
                    patch(module)

        vars(spec.loader)["exec_module"] = execute_and_patch
        return spec

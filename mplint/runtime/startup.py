"""Runs first in every Python process of a program under `mplint run` or `mplint confirm`.

It imports as little as it can, and changes a module only once the program has imported it.
"""

from __future__ import annotations

import builtins
import functools
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PACKAGES = ("multiprocessing", "multiprocess")
#: A start method of our own: spawn, with fork taken away and `sys.platform` changed for the script.
WINDOWS = "windows"
#: Made in the hook's folder just before the program is killed.
STOPPED_MARKER = "stopped"


def install(folder: str, method: str, *, diagnose: bool, open_files: int) -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.normcase(entry) != os.path.normcase(folder)]
    _run_hidden_sitecustomize()
    if sys.platform != "win32":
        if open_files:
            import resource

            hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            soft = open_files if hard == resource.RLIM_INFINITY else min(open_files, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        if method == WINDOWS:
            _simulate_windows()

    patches: dict[str, Callable[[Any], None]] = {
        f"{package}.context": functools.partial(_set_default_method, method) for package in PACKAGES
    }
    if diagnose:
        from .watch import Watcher

        patches |= Watcher(folder).patches()
        if any("resource_tracker import main" in argument for argument in sys.orig_argv):
            _hush_once_stopped(folder)
    for name in patches.keys() & sys.modules.keys():
        patches[name](sys.modules[name])
    sys.meta_path.insert(0, _PatchOnImport(patches))


def _run_hidden_sitecustomize() -> None:
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except Exception as error:
        if not (isinstance(error, ImportError) and error.name == "sitecustomize"):
            print(f"Error in sitecustomize: {type(error).__name__}: {error}", file=sys.stderr)
    sys.modules.setdefault("sitecustomize", ours)


def _set_default_method(method: str, context: Any) -> None:
    """Change only the platform's default, so that the program's own `set_start_method` still works."""
    if method == WINDOWS:
        method = "spawn"
        context._concrete_contexts = {method: context._concrete_contexts[method]}
        context.DefaultContext.get_all_start_methods = lambda self: ["spawn"]
    context._default_context._default_context = context._concrete_contexts[method]


def _simulate_windows() -> None:
    """Only the script sees "win32": the standard library and torch would go looking for Windows itself."""

    class WindowsSys:
        platform = "win32"

        def __getattr__(self, name: str) -> Any:
            return getattr(sys, name)

    real_import = builtins.__import__

    def import_for_windows(name: str, globals: Any = None, *rest: Any, **named: Any) -> Any:
        if name == "sys" and globals and globals.get("__name__") in ("__main__", "__mp_main__"):
            return WindowsSys()
        return real_import(name, globals, *rest, **named)

    vars(builtins)["__import__"] = import_for_windows
    del os.fork, os.forkpty


def _hush_once_stopped(folder: str) -> None:
    """The resource tracker would blame the program for the semaphores that our kill left behind."""
    import warnings

    show = warnings.showwarning

    def show_unless_stopped(*arguments: Any, **named: Any) -> None:
        if not os.path.exists(os.path.join(folder, STOPPED_MARKER)):
            show(*arguments, **named)

    warnings.showwarning = show_unless_stopped


class _PatchOnImport:
    def __init__(self, patches: dict[str, Callable[[Any], None]]) -> None:
        self._patches = patches

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._patches or not (spec := PathFinder.find_spec(name, path)) or not spec.loader:
            return None
        execute = spec.loader.exec_module

        def execute_and_patch(module: Any) -> None:
            execute(module)
            if module.__name__ == name:  # a zip file's modules share one loader
                self._patches[name](module)

        vars(spec.loader)["exec_module"] = execute_and_patch
        return spec

"""Runs first in every Python process of a program under `mplint run`, `mplint confirm` or the pytest plugin.

It imports as little as it can, and changes a module only once the program has imported it.
"""

from __future__ import annotations

import builtins
import functools
import os
import sys

from .patching import Patches, patch_on_import
from .protocol import PACKAGES, STOPPED_MARKER, WINDOWS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Options:
    def __init__(
        self,
        method: str,
        *,
        diagnose: bool = False,
        supervised: bool = False,
        all_costs: bool = False,
        open_files: int = 0,
    ) -> None:
        self.method = method
        #: Explain the crossings that fail.
        self.diagnose = diagnose
        #: `mplint run` reads each process's journal, and stops the program after a fatal fault.
        self.supervised = supervised
        #: Break down the size of light crossings too.
        self.all_costs = all_costs
        #: The limit on open files to run under; 0 keeps the machine's.
        self.open_files = open_files


def run_as_sitecustomize(folder: str, options: Options) -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.normcase(entry) != os.path.normcase(folder)]
    _run_hidden_sitecustomize()
    install(folder, options)


def install(folder: str, options: Options) -> None:
    if sys.platform != "win32":
        if options.open_files:
            import resource

            hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            soft = options.open_files if hard == resource.RLIM_INFINITY else min(options.open_files, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        if options.method == WINDOWS:
            _simulate_windows()

    set_method = functools.partial(_set_default_method, options.method)
    patches: Patches = [(f"{package}.context", set_method) for package in PACKAGES]
    if options.diagnose:
        from . import origins
        from .watch import Watcher

        patches += origins.patches(folder) + Watcher(folder, supervised=options.supervised).patches()
        if any("resource_tracker import main" in argument for argument in sys.orig_argv):
            _hush_once_stopped(folder)
    if options.supervised:
        from . import ranks
        from .journal import Journal
        from .meter import Meter

        journal = Journal(folder)
        patches += journal.patches() + ranks.patches(journal) + Meter(journal, options.all_costs).patches()
    patch_on_import(patches)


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
    del vars(os)["fork"], vars(os)["forkpty"]


def _hush_once_stopped(folder: str) -> None:
    """The resource tracker would blame the program for the semaphores that our kill left behind."""
    import warnings

    show = warnings.showwarning

    def show_unless_stopped(*arguments: Any, **named: Any) -> None:
        if not os.path.exists(os.path.join(folder, STOPPED_MARKER)):
            show(*arguments, **named)

    warnings.showwarning = show_unless_stopped

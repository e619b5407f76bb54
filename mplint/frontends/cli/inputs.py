"""From parsed options to the projects to work on."""

from __future__ import annotations

import argparse
import glob
import os
import sys
from collections.abc import Callable
from pathlib import Path

from mplint.base.reading import MAX_FILE_BYTES, MEBIBYTE
from mplint.base.settings import Settings, SettingsError
from mplint.driver.cache import open_store
from mplint.driver.results import Effort, default_jobs
from mplint.workspace.discovery import Scope, discover
from mplint.workspace.notebook import MAX_NOTEBOOK_BYTES
from mplint.workspace.roots import absolute


def read_stdin(options: argparse.Namespace) -> dict[Path, bytes]:
    """Standard input as the contents of the file that it stands for; empty unless it was asked for."""
    if "-" not in options.paths and options.stdin_filename is None:
        return {}
    if options.paths not in ([], ["-"]):
        raise SettingsError("standard input cannot be checked together with other paths")
    path = absolute(options.stdin_filename or "-")
    if path.is_dir():
        raise SettingsError(f"`--stdin-filename` names a folder: {path}")
    limit = MAX_NOTEBOOK_BYTES if path.suffix == ".ipynb" else MAX_FILE_BYTES
    contents = sys.stdin.buffer.read(limit + 1) if sys.stdin else b""
    if len(contents) > limit:
        raise SettingsError(f"standard input is larger than the limit of {limit // MEBIBYTE} MiB")
    return {path: contents}


def scopes_for(options: argparse.Namespace, stdin: dict[Path, bytes]) -> list[Scope]:
    def adjust(settings: Settings) -> Settings:
        return settings.overridden(
            select=options.select,
            ignore=options.ignore,
            exclude=options.exclude,
            platforms=options.platform,
            baseline=absolute(options.baseline) if options.baseline else None,
            python=_python(options.python) if options.python else None,
            read_installed=options.read_installed,
        )

    paths = [path for word in options.paths for path in _expanded(word)]
    return discover([*stdin] or paths or ["."], adjust, force_exclude=options.force_exclude, overlay=stdin)


def _python(word: str) -> Path:
    """Links are not followed: a virtual environment's interpreter is one. What is no path may be a command."""
    return Path(os.path.abspath(word) if os.path.lexists(word) else word)


def _expanded(word: str) -> list[str]:
    """Windows' shells leave wildcards to the program. A bracket is an ordinary character there."""
    if os.name != "nt" or os.path.exists(word):
        return [word]
    return sorted(glob.glob(word.replace("[", "[[]"), recursive=True)) or [word]


def effort_for(options: argparse.Namespace, progress: Callable[[str], None] | None) -> Effort:
    store = None if options.no_cache else open_store()
    return Effort(options.jobs or default_jobs(), store, options.exhaustive, progress)

"""From parsed options to the projects to work on."""

from __future__ import annotations

import argparse
import glob
import os
import sys
from collections.abc import Callable
from pathlib import Path

from mplint.base.reading import MAX_FILE_BYTES, MEBIBYTE, parse_toml
from mplint.base.settings import Settings, SettingsError, read_settings
from mplint.driver.cache import open_store
from mplint.driver.results import Effort, default_jobs
from mplint.workspace.discovery import Scope, discover
from mplint.workspace.notebook import MAX_NOTEBOOK_BYTES
from mplint.workspace.roots import absolute

#: The options that stand for the settings of the same names.
_SETTINGS = {
    *("select", "extend_select", "ignore", "exclude", "platforms", "target_version", "baseline", "python"),
    *("read_installed", "output_format", "unsafe_fixes", "fail_on"),
}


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
    paths = [*stdin] or named_paths(options)
    return discover(paths, adjuster(options), force_exclude=options.force_exclude, overlay=stdin)


def named_paths(options: argparse.Namespace) -> list[str]:
    return [path for word in options.paths for path in _expanded(word)] or ["."]


def adjuster(options: argparse.Namespace) -> Callable[[Settings], Settings]:
    """What puts the options over a project's settings."""
    given = {key: value for key, value in vars(options).items() if key in _SETTINGS and value is not None}
    if given.pop("baseline", None):
        given["baseline"] = absolute(options.baseline)
    if given.pop("python", None):
        given["python"] = _python(options.python)
    files = [word for word in options.config if "=" not in word or os.path.lexists(word)]
    if len(files) > 1:
        raise SettingsError("`--config` takes only one file")

    def adjust(settings: Settings) -> Settings:
        if files:
            settings = _settings_in(files[0])
        for assignment in (word for word in options.config if word not in files):
            try:
                settings = settings.updated(parse_toml(assignment), Path.cwd())
            except ValueError:
                raise SettingsError(f"`--config {assignment}` is neither a file nor `KEY = VALUE` in TOML") from None
        return settings.overridden(**given)

    return adjust


def _settings_in(file: str) -> Settings:
    if settings := read_settings(absolute(file)):
        return settings
    raise SettingsError(f"{file}: it has no section for mplint")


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

"""`mplint --watch`: reports again whenever a file of the project changes."""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import NoReturn

from mplint.base.settings import SETTINGS_FILES, SettingsError
from mplint.driver.checker import Checker
from mplint.driver.session import Session
from mplint.frontends.cli import console
from mplint.frontends.cli.check import make_report, render, take_defaults
from mplint.frontends.cli.inputs import adjuster, effort_for, named_paths
from mplint.report.model import printable

# Asking for the known files' times also works on the network drives and container mounts that send no events.
_PAUSE_S = 0.25


def run_watch(options: argparse.Namespace) -> NoReturn:
    session = Session(adjuster(options), effort_for(options, None), force_exclude=options.force_exclude)
    stamps: dict[str, object] = {}
    shown = None
    while True:
        try:
            stamps = _stamps(stamps)
            checkers = session.check(named_paths(options), {})
            stamps = _stamps([*_watched(checkers), *options.config]) | stamps
            chosen = take_defaults(options, checkers)
            text = render(make_report(checkers, {}, chosen), chosen)
        except SettingsError as error:
            if shown is None:
                raise
            text = f"mplint: error: {printable(str(error))}\n"
        if text != shown:
            console.emit(("\x1b[2J\x1b[H" if console.is_terminal(sys.stdout) else "") + text)
            console.note(f"[{time.strftime('%H:%M:%S')}] Watching for changes.\n")
            shown = text
        while _stamps(stamps) == stamps:
            time.sleep(_PAUSE_S)


def _watched(checkers: list[Checker]) -> Iterator[str]:
    """A folder's own time tells when a file is added to it."""
    for project in (checker.project for checker in checkers):
        yield from project.listing.folders
        yield from map(str, (*project.code_files, *project.other_files, *project.metadata_files))
        yield from (str(project.root / name) for name in (*SETTINGS_FILES, ".gitignore"))
        yield str(project.settings.baseline or project.root)


def _stamps(paths: Iterable[str]) -> dict[str, object]:
    def stamp(path: str) -> object:
        try:
            status = os.stat(path)
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size

    return {path: stamp(path) for path in paths}

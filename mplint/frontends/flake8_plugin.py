"""The flake8 plugin. The parent process analyses the project once; its workers only look the findings up."""

from __future__ import annotations

import argparse
import atexit
import contextlib
import gc
import json
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypedDict

from mplint import __version__

if TYPE_CHECKING:
    from mplint.driver.results import Effort
    from mplint.workspace.discovery import Scope

# Spawned workers inherit nothing but the environment, so this names a file that holds the parent's table.
_HANDOVER = "MPLINT_FLAKE8_TABLE"
_MAX_FAULTY_FILES = 3


class _Table(TypedDict):
    #: The files and folders that were analysed.
    paths: list[str]
    #: By file: row, column and text.
    findings: dict[str, list[tuple[int, int, str]]]
    #: Folders whose analysis failed altogether, and why.
    failures: dict[str, str]


class Plugin:
    name = "mplint"
    version = __version__
    _table: ClassVar[_Table | None] = None

    def __init__(self, tree: object, filename: str, lines: list[str], options: argparse.Namespace) -> None:
        self._filename = filename
        self._lines = lines
        self._options = options

    @classmethod
    def parse_options(cls, _manager: object, options: argparse.Namespace, paths: Sequence[str]) -> None:
        cls._table = None
        if "-" in paths or options.bug_report or not _enabled_codes(options):
            return
        if parent := multiprocessing.parent_process():
            with contextlib.suppress(KeyError, OSError, ValueError):
                pid, _, file = os.environ[_HANDOVER].partition(":")
                if int(pid) == parent.pid:
                    cls._table = json.loads(Path(file).read_bytes())
        if cls._table is None:
            cls._table = _analyse([path for path in paths or ["."] if os.path.lexists(path)], options, {})
            if parent is None:
                _hand_over(cls._table)
                atexit.register(gc.freeze)  # or the exit would free the analysis piece by piece

    def run(self) -> Iterator[tuple[int, int, str, type[Any]]]:
        table = self._table
        if table is None and not _enabled_codes(self._options):
            return
        from mplint.base.writing import encode_python
        from mplint.workspace.roots import absolute

        path = absolute(self._filename)
        around = {str(path), *map(str, path.parents)}
        if table is None or around.isdisjoint(table["paths"]):
            table = _analyse([str(path)], self._options, {path: encode_python("".join(self._lines))})
        for folder in sorted(around & table["failures"].keys())[-1:]:
            yield 1, 0, table["failures"][folder], type(self)
        for row, column, text in table["findings"].get(str(path), ()):
            yield row, column, text, type(self)


def _enabled_codes(options: argparse.Namespace) -> set[str]:
    from flake8.style_guide import Decision, DecisionEngine  # type: ignore[import-untyped]

    from mplint.base.catalogue import rules

    engine = DecisionEngine(options)
    return {code for code in rules() if engine.decision_for(code) is Decision.Selected}


def _analyse(paths: list[str], options: argparse.Namespace, overlay: Mapping[Path, bytes]) -> _Table:
    from mplint.base.catalogue import rules
    from mplint.driver.cache import open_store
    from mplint.driver.results import Effort, default_jobs
    from mplint.workspace.discovery import discover
    from mplint.workspace.roots import absolute

    table = _Table(paths=[str(absolute(path)) for path in paths], findings={}, failures={})
    disabled = sorted(rules().keys() - _enabled_codes(options))
    jobs = default_jobs() if getattr(options.jobs, "is_auto", True) else max(options.jobs.n_jobs, 1)
    # Inside one of flake8's workers, the other cores are taken.
    effort = Effort(1 if multiprocessing.parent_process() else jobs, open_store())
    try:
        scopes = discover(paths, lambda settings: settings.overridden(ignore=disabled), overlay=overlay)
    except Exception as error:
        table["failures"] = dict.fromkeys(table["paths"], _failure(error))
        return table
    for scope in scopes:
        _add_findings(table, scope, effort, obey_comments=not options.disable_noqa)
    return table


def _add_findings(table: _Table, scope: Scope, effort: Effort, *, obey_comments: bool) -> None:
    """A file on which mplint itself fails gets one finding, and the rest is analysed without it."""
    from mplint.driver.checker import Checker
    from mplint.report.model import printable
    from mplint.workspace.discovery import Scope

    for tries_left in range(_MAX_FAULTY_FILES, -1, -1):
        try:
            findings = Checker(scope, effort, obey_comments=obey_comments).findings
        except Exception as error:
            path = getattr(error, "path", None)
            if not tries_left or path not in scope.project.listing.code or str(path) in table["failures"]:
                table["failures"] |= dict.fromkeys(map(str, scope.code_files), _failure(error))
                return
            table["failures"][str(path)] = _failure(error)
            scope = Scope(scope.project.with_overlay({path: b""}), scope.asked)
        else:
            for finding in findings:
                start, text = finding.span.start, f"{finding.code} {printable(finding.message)}"
                table["findings"].setdefault(str(finding.span.path), []).append((start.row, start.column - 1, text))
            return


def _failure(error: Exception) -> str:
    from mplint.base.settings import SettingsError
    from mplint.driver.results import UNREADABLE, describe_fault
    from mplint.report.model import printable

    cause = printable(str(error) if isinstance(error, SettingsError) else describe_fault(error))
    print(f"mplint: error: {cause}", file=sys.stderr)  # The finding alone could be deselected.
    return f"{UNREADABLE} this file was not checked: {cause}"


def _hand_over(table: _Table) -> None:
    """If this fails, each worker analyses the project itself."""
    with contextlib.suppress(OSError):
        handle, name = tempfile.mkstemp(prefix="mplint-", suffix=".json")
        atexit.register(Path(name).unlink, missing_ok=True)
        with open(handle, "w", encoding="ascii") as file:
            json.dump(table, file)
        os.environ[_HANDOVER] = f"{os.getpid()}:{name}"

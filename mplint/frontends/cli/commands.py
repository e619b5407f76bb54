"""Runs a command, and turns whatever goes wrong into one line and exit status 2."""

from __future__ import annotations

import argparse
import dataclasses
import os

from mplint.base.settings import SettingsError
from mplint.driver.results import describe_fault
from mplint.frontends.cli import console
from mplint.frontends.cli.arguments import parse
from mplint.frontends.cli.check import run_check
from mplint.frontends.cli.inputs import effort_for, read_stdin, scopes_for


def run_command(arguments: list[str]) -> int:
    try:
        options = parse(arguments)
        return {"check": run_check, "crossings": _crossings, "explain": _explain}[options.command](options)
    except SettingsError as error:
        console.complain("error", str(error))
    except Exception as error:
        if os.environ.get("MPLINT_DEBUG"):
            import traceback

            console.note(traceback.format_exc())
        console.complain("error", describe_fault(error))
    return 2


def _crossings(options: argparse.Namespace) -> int:
    from mplint.driver.analysis import list_crossings
    from mplint.report import crossings

    reports = []
    stdin = read_stdin(options)
    with console.progress() as progress:
        effort = effort_for(options, progress)
        for scope in scopes_for(options, stdin):
            found = list_crossings(scope.project, jobs=effort.jobs, store=effort.store, exhaustive=effort.exhaustive)
            asked = [crossing for crossing in found.crossings if scope.covers(crossing.span.path)]
            limits = [limit for limit in found.limits if scope.covers(limit.span.path)]
            reports.append(dataclasses.replace(found, crossings=asked, limits=limits))
    as_json = options.output_format == "json"
    text = crossings.render(reports, as_json=as_json)
    console.emit(text if as_json else console.for_logs(text), options.output_file)
    return 0


def _explain(options: argparse.Namespace) -> int:
    from mplint.report.explain import documentation, find_rule, overview

    console.emit("\n".join(documentation(find_rule(word)) for word in options.paths) or overview())
    return 0

"""Runs a command, and turns whatever goes wrong into one line and exit status 2."""

from __future__ import annotations

import argparse
import dataclasses
import io
import os
import sys

from mplint.base.settings import Settings, SettingsError
from mplint.driver.results import describe_fault
from mplint.frontends.cli import console
from mplint.frontends.cli.arguments import parse
from mplint.frontends.cli.check import refuse_conflicts, run_check
from mplint.frontends.cli.inputs import adjuster, effort_for, read_stdin, scopes_for

_EDITOR_PATIENCE_S = 10.0


def run_command(arguments: list[str]) -> int:
    try:
        options = parse(["check", *arguments] if _means_the_server_folder(arguments) else arguments)
        return {"check": _check, "crossings": _crossings, "explain": _explain, "server": _serve}[options.command](
            options
        )
    except SettingsError as error:
        console.complain("error", str(error))
    except Exception as error:
        if os.environ.get("MPLINT_DEBUG"):
            import traceback

            console.note(traceback.format_exc())
        console.complain("error", describe_fault(error))
    return 2


def _means_the_server_folder(arguments: list[str]) -> bool:
    """Many projects have a folder of that name. `mplint server` checks it unless an editor is talking."""
    if arguments[:1] != ["server"] or not os.path.lexists("server"):
        return False
    stdin = sys.stdin and sys.stdin.buffer
    if not isinstance(stdin, io.BufferedReader) or stdin.isatty() or not console.has_input(_EDITOR_PATIENCE_S):
        return True
    return not stdin.peek(1).startswith(b"C")  # An editor begins with `Content-Length`.


def _check(options: argparse.Namespace) -> int:
    refuse_conflicts(options)
    if options.watch:
        from mplint.frontends.cli.watch import run_watch

        run_watch(options)
    return run_check(options)


def _serve(options: argparse.Namespace) -> int:
    from importlib.util import find_spec

    if not find_spec("pygls"):
        raise SettingsError("the language server needs pygls: install mplint with the extra, as `mplint[server]`")
    from mplint.driver.session import Session
    from mplint.frontends.server import serve

    adjuster(options)(Settings())  # A wrong option is an error now, and not at each keystroke.
    # Forking beside the server's threads is not safe.
    effort = dataclasses.replace(effort_for(options, None), jobs=1)
    return serve(Session(adjuster(options), effort, force_exclude=True))


def _crossings(options: argparse.Namespace) -> int:
    from mplint.driver.analysis import list_crossings
    from mplint.driver.dependencies import find_dependencies
    from mplint.report import crossings

    reports = []
    stdin = read_stdin(options)
    with console.progress() as progress:
        effort = effort_for(options, progress)
        for scope in scopes_for(options, stdin):
            project = find_dependencies(scope.project, effort.store).added_to(scope.project)
            found = list_crossings(project, jobs=effort.jobs, store=effort.store, exhaustive=effort.exhaustive)
            asked = [
                one for one in found.crossings if scope.covers(one.span.path) or one.span.path in project.installed
            ]
            limits = [limit for limit in found.limits if scope.covers(limit.span.path)]
            reports.append(dataclasses.replace(found, crossings=asked, limits=limits))
    as_json = options.output_format == "json"
    text = crossings.render(reports, as_json=as_json)
    console.emit(text if as_json else console.for_logs(text), options.output_file)
    return 0


def _explain(options: argparse.Namespace) -> int:
    from mplint.frontends.cli.explain import run_explain

    return run_explain(options)

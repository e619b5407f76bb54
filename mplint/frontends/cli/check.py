"""`mplint check`: report, fix, show a diff or write the baseline."""

from __future__ import annotations

import argparse
import dataclasses
import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from mplint.base.finding import Finding
from mplint.base.settings import SettingsError
from mplint.driver.baseline import DEFAULT_NAME
from mplint.driver.checker import Checker, write_baselines
from mplint.driver.results import order
from mplint.frontends.cli import console
from mplint.frontends.cli.inputs import effort_for, read_stdin, scopes_for
from mplint.report.model import Report, counted, place, printable, relative

if TYPE_CHECKING:
    from mplint.fixes import FixPlan

_TEXT_FORMATS = ("full", "concise")


def run_check(options: argparse.Namespace) -> int:
    _refuse_conflicts(options)
    stdin = read_stdin(options)
    with console.progress() as progress:
        effort = effort_for(options, progress)
        checkers = [Checker(scope, effort) for scope in scopes_for(options, stdin)]
        if options.write_baseline:
            written = write_baselines(checkers)
        else:
            wants_fixes = options.fix or options.diff
            fixable = [checker for checker in checkers if wants_fixes and checker.findings]
            plans = {checker: checker.plan_fixes(unsafe=options.unsafe_fixes) for checker in fixable}
            left_alone = [] if options.diff or stdin else [text for plan in plans.values() for text in plan.write()]
            report = _report(checkers, plans, options)
    _warn_about_inputs(checkers, options)
    if options.write_baseline:
        return _announce_baselines(written, checkers)
    for text in left_alone:
        console.complain("warning", text)
    if options.diff:
        has_failed = _print_diff(list(plans.values()), report, options)
    elif options.fix and stdin:
        fixed = {change.path: change.after for plan in plans.values() for change in plan.changes}
        console.emit(b"".join(fixed.get(path, contents) for path, contents in stdin.items()))
        text = _render(report, options)
        console.emit(text, options.output_file) if options.output_file else console.note(text)
        has_failed = bool(report.findings)
    else:
        text = _render(report, options)
        if options.output_format == "github":
            # A runner reads UTF-8 whatever the code page is, and must find the file that an annotation names.
            console.emit(text.encode(errors="backslashreplace"), options.output_file)
            _append_job_summary(report, [] if options.fix else checkers)
        else:
            console.emit(text, options.output_file)
        has_failed = bool(report.findings)
    return int(has_failed and not options.exit_zero)


def _refuse_conflicts(options: argparse.Namespace) -> None:
    if options.write_baseline and (options.fix or options.diff):
        raise SettingsError("`--write-baseline` cannot be combined with `--fix` or `--diff`")
    if options.statistics and options.output_format not in (*_TEXT_FORMATS, "json"):
        raise SettingsError(f"`--statistics` has no `{options.output_format}` format")


def _report(checkers: list[Checker], plans: dict[Checker, FixPlan], options: argparse.Namespace) -> Report:
    findings: list[Finding] = []
    projects = []
    for checker in checkers:
        project = checker.project
        if plan := plans.get(checker):
            changes = (change for change in plan.changes if change.path not in plan.unwritten)
            project = project.with_overlay({change.path: change.after for change in changes})
        projects.append(project)
        findings += plan.remaining if plan else checker.findings_with_fixes()
    checked = [checker for checker in checkers if checker.scope.code_files]
    return Report(
        findings=sorted(findings, key=order),
        projects=projects,
        files=sum(len(checker.scope.code_files) for checker in checked),
        targets=list(dict.fromkeys(checker.results.analysis.targets for checker in checked)),
        targets_assumed=not all(checker.project.settings.platforms for checker in checked),
        fixed=sum(plan.fixed for plan in plans.values()),
        unsafe_fixes=options.unsafe_fixes,
        in_baseline=sum(len(checker.unaccepted) - len(checker.findings) for checker in checkers),
        elsewhere=sum(len(checker.findings_elsewhere()) for checker in checkers),
        colour=console.wants_colour(options.color) and (not options.output_file or options.color == "always"),
    )


def _render(report: Report, options: argparse.Namespace) -> str:
    if options.statistics:
        from mplint.report import statistics

        return statistics.render(report, as_json=options.output_format == "json")
    text: str = importlib.import_module(f"mplint.report.{options.output_format}").render(report)
    return console.for_logs(text) if options.output_format in _TEXT_FORMATS else text


def _warn_about_inputs(checkers: list[Checker], options: argparse.Namespace) -> None:
    for checker in checkers:
        for skipped in checker.warnings():
            console.complain("warning", f"{place(skipped.span)}: {skipped.message}")
    has_input = any(
        checker.scope.code_files or checker.scope.asked & checker.project.listing.other for checker in checkers
    )
    if not has_input and not options.force_exclude:
        console.complain("warning", "no Python files or notebooks under the given paths")


def _announce_baselines(written: dict[Path, int], checkers: list[Checker]) -> int:
    for path, count in written.items():
        console.emit(f"Wrote {counted(count, 'finding')} to {printable(relative(path, Path.cwd()))}.\n")
    for project in (checker.project for checker in checkers if checker.project.settings.baseline is None):
        # A new table in pyproject.toml would hide the settings in setup.cfg.
        home = project.settings.path or project.root / "pyproject.toml"
        value, table = (f'"{DEFAULT_NAME}"', "tool.mplint") if home.suffix == ".toml" else (DEFAULT_NAME, "mplint")
        where = printable(relative(home, Path.cwd()))
        console.emit(f"To use it, put `baseline = {value}` under [{table}] in {where}.\n")
    return 0


def _print_diff(plans: list[FixPlan], report: Report, options: argparse.Namespace) -> bool:
    diff = b"".join(plan.diff(Path.cwd()) for plan in plans)
    console.emit(diff, options.output_file)
    hidden = sum(finding.fix is not None and not report.is_fixable(finding) for finding in report.findings)
    more = f" ({hidden} more with `--unsafe-fixes`)" if hidden else ""
    console.note(f"Would fix {counted(report.fixed, 'problem')}{more}.\n")
    return bool(diff)


def _append_job_summary(report: Report, checkers: list[Checker]) -> None:
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        return
    from mplint.report import github

    fixable = (checker for checker in checkers if any(finding.fix for finding in checker.findings_with_fixes()))
    diff = b"".join(checker.plan_fixes(unsafe=True).diff(github.workspace()) for checker in fixable)
    try:
        with open(path, "a", encoding="utf-8") as file:
            file.write(github.job_summary(dataclasses.replace(report, colour=False), diff))
    except OSError as error:
        console.complain("warning", f"cannot write the job summary to {path}: {error.strerror}")

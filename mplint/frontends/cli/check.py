"""`mplint check`: report, fix, show a diff or write the baseline."""

from __future__ import annotations

import argparse
import dataclasses
import importlib
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from mplint.base.catalogue import SEVERITIES
from mplint.base.finding import Finding
from mplint.base.settings import Settings, SettingsError
from mplint.driver.audits import audit
from mplint.driver.baseline import DEFAULT_NAME
from mplint.driver.changed import ChangeChecker
from mplint.driver.checker import Checker, write_baselines
from mplint.driver.results import Effort, order
from mplint.frontends.cli import console
from mplint.frontends.cli.inputs import adjuster, effort_for, read_stdin, scopes_for
from mplint.report.model import Report, counted, place, printable, relative

if TYPE_CHECKING:
    from mplint.fixes import FixPlan

_TEXT_FORMATS = ("full", "concise")
_STATISTICS_FORMATS = (*_TEXT_FORMATS, "json")
#: Each of these makes a run do something other than report, so they exclude each other.
_MODES = ("write_baseline", "add_noqa", "show_files", "watch")


def run_check(options: argparse.Namespace) -> int:
    stdin = read_stdin(options)
    started = time.monotonic()
    with console.progress() as progress:
        effort = effort_for(options, progress)
        kind = ChangeChecker if options.changed else Checker
        checkers = [kind(scope, effort, obey_comments=not options.ignore_noqa) for scope in scopes_for(options, stdin)]
        options = take_defaults(options, checkers)
        if options.write_baseline:
            written = write_baselines(checkers)
        elif not options.show_files:
            plans = _plans(checkers, options)
            left_alone = [] if options.diff or stdin else [text for plan in plans.values() for text in plan.write()]
            report = make_report(checkers, plans, options)
    if options.show_files:
        return _show_files(checkers, options)
    if options.verbose:
        _describe_run(checkers, effort, time.monotonic() - started)
    if not options.quiet:
        _warn_about_inputs(checkers, options)
    if options.write_baseline:
        return 0 if options.quiet else _announce_baselines(written, checkers)
    for text in left_alone:
        console.complain("warning", text)
    if options.diff:
        return int(_print_diff(list(plans.values()), report, options) and not options.exit_zero)
    if stdin and (options.fix or options.add_noqa):
        changed = {change.path: change.after for plan in plans.values() for change in plan.changes}
        console.emit(b"".join(changed.get(path, contents) for path, contents in stdin.items()))
    if options.add_noqa:
        _announce_comments(report)
    else:
        _print_report(report, checkers, options, has_stdout=not (stdin and options.fix))
    failing = SEVERITIES[: SEVERITIES.index(options.fail_on) + 1]
    return int(not options.exit_zero and any(finding.severity in failing for finding in report.findings))


def refuse_conflicts(options: argparse.Namespace) -> None:
    def flag(name: str) -> str:
        return f"`--{name.replace('_', '-')}`"

    modes = [name for name in _MODES if getattr(options, name)]
    excluded = ["fix", "diff", *(("output_file", "stdin_filename", "changed", "ignore_noqa") if options.watch else ())]
    excluded += ("changed", "ignore_noqa") if options.add_noqa else ("changed",) if options.write_baseline else ()
    for other in (*modes[1:], *(name for name in excluded if getattr(options, name))) if modes else ():
        raise SettingsError(f"{flag(modes[0])} cannot be combined with {flag(other)}")
    if options.statistics and options.output_format not in (None, *_STATISTICS_FORMATS):
        raise SettingsError(f"`--statistics` has no `{options.output_format}` format")


def take_defaults(options: argparse.Namespace, checkers: list[Checker]) -> argparse.Namespace:
    """The options, with what holds for a whole run taken from the outermost project's settings."""
    settings = checkers[0].project.settings if checkers else adjuster(options)(Settings())
    chosen = {name: getattr(settings, name) for name in ("output_format", "unsafe_fixes", "fail_on")}
    if options.statistics and settings.output_format not in _STATISTICS_FORMATS:
        chosen["output_format"] = "full"
    return argparse.Namespace(**vars(options) | chosen)


def _plans(checkers: list[Checker], options: argparse.Namespace) -> dict[Checker, FixPlan]:
    if options.add_noqa:
        from mplint.driver.silencing import plan_comments

        return {checker: plan_comments(checker) for checker in checkers}
    fixable = [checker for checker in checkers if (options.fix or options.diff) and checker.findings]
    return {checker: checker.plan_fixes(unsafe=options.unsafe_fixes) for checker in fixable}


def make_report(checkers: list[Checker], plans: dict[Checker, FixPlan], options: argparse.Namespace) -> Report:
    findings: list[Finding] = []
    projects = []
    for checker in checkers:
        after = checker
        if (plan := plans.get(checker)) and plan.changes:
            changes = {change.path: change.after for change in plan.changes if change.path not in plan.unwritten}
            after = Checker(dataclasses.replace(checker.scope, project=checker.project.with_overlay(changes)), Effort())
        projects.append(after.project)
        findings += plan.remaining if plan else checker.findings_with_fixes()
        findings += [] if options.add_noqa else audit(after)
    checked = [checker for checker in checkers if checker.scope.code_files]
    return Report(
        findings=sorted(findings, key=order),
        quiet=options.quiet,
        projects=projects,
        files=sum(len(checker.scope.code_files) for checker in checked),
        targets=list(dict.fromkeys(checker.results.analysis.targets for checker in checked)),
        targets_assumed=not all(checker.project.settings.platforms for checker in checked),
        environments=list(dict.fromkeys(filter(None, (checker.dependencies.prefix for checker in checked)))),
        fixed=sum(plan.fixed for plan in plans.values()),
        unsafe_fixes=options.unsafe_fixes,
        in_baseline=sum(len(checker.unaccepted) - len(checker.findings) for checker in checkers),
        undecided=sum(checker.undecided for checker in checked),
        elsewhere=sum(len(checker.findings_elsewhere()) for checker in checkers),
        colour=console.wants_colour(options.color) and (not options.output_file or options.color == "always"),
    )


def render(report: Report, options: argparse.Namespace) -> str:
    if options.statistics:
        from mplint.report import statistics

        return statistics.render(report, as_json=options.output_format == "json")
    text: str = importlib.import_module(f"mplint.report.{options.output_format}").render(report)
    return console.for_logs(text) if options.output_format in _TEXT_FORMATS else text


def _print_report(report: Report, checkers: list[Checker], options: argparse.Namespace, *, has_stdout: bool) -> None:
    text = render(report, options)
    if not has_stdout and not options.output_file:
        console.note(text)
    elif options.output_format == "github":
        # A runner reads UTF-8 whatever the code page is, and must find the file that an annotation names.
        console.emit(text.encode(errors="backslashreplace"), options.output_file)
        _append_job_summary(report, [] if options.fix else checkers)
    else:
        console.emit(text, options.output_file)


def _show_files(checkers: list[Checker], options: argparse.Namespace) -> int:
    files = {
        path
        for checker in checkers
        for path in (*checker.project.code_files, *checker.project.other_files)
        if checker.scope.covers(path)
    }
    console.emit(console.for_logs("".join(f"{printable(str(path))}\n" for path in sorted(files))), options.output_file)
    return 0


def _describe_run(checkers: list[Checker], effort: Effort, seconds: float) -> None:
    for checker in checkers:
        project = checker.project
        facts = {
            "root": project.root,
            "settings": project.settings.path or "none",
            "rules": " ".join(sorted(project.settings.codes | project.settings.audit_codes)),
            "targets": checker.results.analysis.targets,
            "files": f"{len(checker.scope.code_files)} of the project's {len(project.code_files)}",
            "baseline": project.settings.baseline or "none",
        }
        for label, value in facts.items():
            console.complain(label, str(value))
    console.complain("cache", str(effort.store.folder if effort.store else "none"))
    console.complain("time", f"{seconds:.2f} s")


def _announce_comments(report: Report) -> None:
    for finding in report.findings:
        console.complain("warning", f"{place(finding.span)}: {finding.code} got no comment")
    if not report.quiet:
        console.note(f"Added `# noqa` for {counted(report.fixed, 'finding')}.\n")


def _warn_about_inputs(checkers: list[Checker], options: argparse.Namespace) -> None:
    for checker in checkers:
        for skipped in checker.warnings():
            console.complain("warning", f"{place(skipped.span)}: {skipped.message}")
    for text in dict.fromkeys(text for checker in checkers for text in checker.dependencies.warnings):
        console.complain("warning", text)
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
    if not report.quiet:
        for finding in report.findings:
            why = f"unsafe: {finding.fix.message}" if finding.fix else finding.no_fix_reason or "this rule has no fix"
            console.note(f"{place(finding.span)}: {finding.code} is left: {printable(why)}\n")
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
            file.write(github.job_summary(dataclasses.replace(report, colour=False, quiet=False), diff))
    except OSError as error:
        console.complain("warning", f"cannot write the job summary to {path}: {error.strerror}")

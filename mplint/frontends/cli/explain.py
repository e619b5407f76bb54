"""`mplint explain`: a rule's page, the list of rules, or what in this project causes an error."""

from __future__ import annotations

import argparse
import dataclasses
import os
import sys
from pathlib import Path

from mplint.base.catalogue import rules
from mplint.base.reading import MAX_FILE_BYTES, decode_text
from mplint.base.settings import ALL_PYTHONS, PLATFORMS, Settings, SettingsError
from mplint.driver.checker import Checker
from mplint.frontends.cli import console
from mplint.frontends.cli.inputs import adjuster, effort_for
from mplint.report import full
from mplint.report.explain import documentation, find_rule, overview
from mplint.report.model import Report, counted, printable
from mplint.report.symptoms import Symptom, recognise
from mplint.workspace.discovery import discover

_PATIENCE_S = 2.0


def run_explain(options: argparse.Namespace) -> int:
    words: list[str] = options.paths
    if not words:
        text, paths = _piped_text(), []
    elif words[0] == "-":
        text, paths = _read_stdin(), words[1:]
    elif any(" " in word for word in words) or recognise(" ".join(words)):
        paths = [word for word in words[1:] if os.path.lexists(word)]
        text = " ".join(word for word in words if word not in paths)
    else:
        console.emit("\n".join(documentation(find_rule(word)) for word in words))
        return 0
    if not words and not text.strip():
        console.emit(overview())
        return 0
    symptoms = recognise(text)
    if not symptoms:
        raise SettingsError("no rule is known for this text; `mplint explain` lists the rules")
    report = _check(paths or ["."], symptoms, options)
    console.emit(console.for_logs("\n".join(_answer(symptom, report) for symptom in symptoms)))
    return 0


def _piped_text() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if not console.has_input(_PATIENCE_S):
        console.complain("warning", "nothing came on standard input; `mplint explain -` waits for it")
        return ""
    return _read_stdin()


def _read_stdin() -> str:
    """Of a long log, the end."""
    data = b""
    while sys.stdin and (more := sys.stdin.buffer.read(MAX_FILE_BYTES)):
        data = data[-MAX_FILE_BYTES:] + more
    return decode_text(Path("-"), data) if b"\0" in data[:4] else data.decode(errors="replace")


def _check(paths: list[str], symptoms: list[Symptom], options: argparse.Namespace) -> Report:
    """The error has happened, so no target, comment or baseline may hide its cause."""

    def adjust(settings: Settings) -> Settings:
        wide = dataclasses.replace(settings, platforms=PLATFORMS, target_version=tuple(sorted(ALL_PYTHONS)))
        return adjuster(options)(wide).overridden(select=[code for symptom in symptoms for code in symptom.codes])

    with console.progress() as progress:
        checkers = [Checker(scope, effort_for(options, progress)) for scope in discover(paths, adjust)]
        findings = [
            finding
            for checker in checkers
            for finding in checker.results.with_fixes(checker.results.analysis.findings)
            if checker.scope.covers(finding.span.path) and finding.span.path not in checker.dependencies.modules
        ]
    projects = [checker.project for checker in checkers]
    return Report(findings=findings, projects=projects, quiet=True, colour=console.wants_colour("auto"))


def _answer(symptom: Symptom, report: Report) -> str:
    candidates = symptom.candidates(report.findings)
    matching = list(filter(symptom.is_about, candidates))
    codes = sorted({finding.code for finding in matching}) or symptom.codes
    lines = [printable(symptom.line), ""]
    lines += (f"{code} {rules()[code].name}: {rules()[code].summary}" for code in codes)
    lines += [f"`mplint explain {codes[0] if len(codes) == 1 else 'CODE'}` says why, and how to cure it.", ""]
    if matching:
        lines += [f"{counted(len(matching), 'finding')} here can cause it:", ""]
    elif candidates:
        lines += [f"No finding here names the same thing. {counted(len(candidates), 'other')} of this kind:", ""]
    else:
        lines.append("No finding here matches. `mplint run SCRIPT` names the cause as the program runs.")
    return "\n".join(lines) + "\n" + full.render(dataclasses.replace(report, findings=matching or candidates))[:-1]

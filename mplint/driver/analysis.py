"""Runs the rules on a project. Everything outside the engine comes through here."""

from __future__ import annotations

import dataclasses
import functools
import importlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from mplint.base.catalogue import rules
from mplint.base.finding import Finding
from mplint.base.settings import SettingsError
from mplint.crossings.listing import CrossingsReport, describe_crossings, limits_reached
from mplint.crossings.program import Program
from mplint.driver.merging import distinct
from mplint.driver.relocation import relocated
from mplint.ir.codebase import Codebase, Store
from mplint.ir.stack import with_deep_stack
from mplint.models.registry import Registry
from mplint.workspace.parts import parts_of
from mplint.workspace.relevance import may_have_findings
from mplint.workspace.tree import Project

__all__ = ["Analyser", "AnalysisError", "CrossingsReport", "analyse", "list_crossings"]

T = TypeVar("T")
_UNREADABLE = "MP001"


class AnalysisError(Exception):
    """A fault in mplint itself. `path` is the file that it read last."""

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message)
        self.path = path


class Outcome(NamedTuple):
    findings: list[Finding]
    #: The file of each place that a work limit kept from being analysed in full.
    undecided: list[Path]


def analyse(
    project: Project,
    codes: Collection[str],
    *,
    jobs: int = 1,
    store: Store | None = None,
    exhaustive: bool = False,
    progress: Callable[[str], None] | None = None,
) -> list[Finding]:
    """The findings of the whole project, one for each place and rule."""
    analyser = Analyser(project, jobs, store, exhaustive, progress)
    parts = [part for part in parts_of(project) if exhaustive or may_have_findings(part)]
    return distinct(finding for part in parts for finding in analyser.examine(part, codes).findings)


def list_crossings(
    project: Project, *, jobs: int = 1, store: Store | None = None, exhaustive: bool = False
) -> CrossingsReport:
    reports = list(map(Analyser(project, jobs, store, exhaustive, None).describe, parts_of(project)))
    listed = dict.fromkeys(crossing for report in reports for crossing in report.crossings)
    return CrossingsReport(
        sorted(listed, key=lambda crossing: (crossing.span.path, crossing.span.start)),
        [limit for report in reports for limit in report.limits],
    )


class Analyser:
    """Analyses the parts of one project, each with an engine of its own."""

    def __init__(
        self,
        project: Project,
        jobs: int,
        store: Store | None,
        exhaustive: bool,
        progress: Callable[[str], None] | None,
    ) -> None:
        settings = project.settings
        self._registry = Registry(settings.boundaries, str(settings.path or "settings"), project.targets)
        self._codebase = functools.partial(Codebase, jobs=jobs, store=store, progress=progress)
        self._exhaustive, self._has_store = exhaustive, store is not None

    def examine(self, part: Project, codes: Collection[str]) -> Outcome:
        def run(program: Program) -> Outcome:
            found = distinct(_findings(program, codes))
            broken = {f.span.path for f in found if f.code == _UNREADABLE and f.span.cell is None}
            kept = [f for f in found if f.code in codes and (f.code == _UNREADABLE or f.span.path not in broken)]
            return Outcome(kept, [limit.span.path for limit in limits_reached(program)])

        return self._with_program(run, part)

    def describe(self, part: Project) -> CrossingsReport:
        def run(program: Program) -> CrossingsReport:
            list(_findings(program, rules()))  # for the limits that a check runs into
            return describe_crossings(program)

        return self._with_program(run, part)

    def _with_program(self, work: Callable[[Program], T], part: Project) -> T:
        code = self._codebase(part)

        def run() -> T:
            if self._exhaustive:
                code.lower_all()
            result = work(Program(code, self._registry))
            code.save()
            if self._has_store:
                code.note_digests()
            return result

        try:
            return with_deep_stack(run)
        except SettingsError:
            raise
        except Exception as error:
            raise AnalysisError(f"{type(error).__name__}: {error}", code.latest) from error
        finally:
            code.close()


def _findings(program: Program, codes: Collection[str]) -> Iterator[Finding]:
    # Which files matter is only known once all the other rules have asked for them.
    wanted = rules() if _UNREADABLE in codes else codes
    for code in sorted(wanted, key=lambda code: (code == _UNREADABLE, code)):
        for finding in relocated(program, code, importlib.import_module(rules()[code].module).check(program)):
            yield dataclasses.replace(finding, code=code)

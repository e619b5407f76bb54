"""Runs the rules on a project. Everything outside the engine comes through here."""

from __future__ import annotations

import dataclasses
import importlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TypeVar

from mplint.base.catalogue import rules
from mplint.base.finding import Finding, Span
from mplint.base.settings import SettingsError
from mplint.crossings.listing import CrossingsReport, describe_crossings
from mplint.crossings.program import Program
from mplint.driver.relocation import relocated
from mplint.models.registry import Registry
from mplint.syntax.codebase import Codebase, Store
from mplint.syntax.stack import with_deep_stack
from mplint.workspace.tree import Project

__all__ = ["AnalysisError", "CrossingsReport", "analyse", "list_crossings"]

T = TypeVar("T")
_UNREADABLE = "MP001"


class AnalysisError(Exception):
    """A fault in mplint itself. `path` is the file that it read last."""

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message)
        self.path = path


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

    def run(program: Program) -> list[Finding]:
        found: dict[tuple[Span, str], Finding] = {}
        for finding in _findings(program, codes):
            found.setdefault((finding.span, finding.code), finding)
        broken = {span.path for span, code in found if code == _UNREADABLE and span.cell is None}
        kept = (f for f in found.values() if f.code in codes and (f.code == _UNREADABLE or f.span.path not in broken))
        return sorted(kept, key=lambda f: (f.span.path, f.span.cell or 0, f.span.start, f.code))

    return _with_program(run, project, jobs, store, exhaustive, progress)


def _findings(program: Program, codes: Collection[str]) -> Iterator[Finding]:
    """Of every rule up to the last that is wanted. Rules share the work budgets, so each needs the same before it."""
    # Which files matter is only known once the other rules have asked for them.
    ordered = sorted(rules(), key=lambda code: (code == _UNREADABLE, code))
    for code in ordered[: max((ordered.index(code) + 1 for code in codes), default=0)]:
        for finding in relocated(program, code, importlib.import_module(rules()[code].module).check(program)):
            yield dataclasses.replace(finding, code=code)


def list_crossings(
    project: Project, *, jobs: int = 1, store: Store | None = None, exhaustive: bool = False
) -> CrossingsReport:
    def run(program: Program) -> CrossingsReport:
        list(_findings(program, rules()))  # for the limits that a check runs into
        return describe_crossings(program)

    return _with_program(run, project, jobs, store, exhaustive, None)


def _with_program(
    work: Callable[[Program], T],
    project: Project,
    jobs: int,
    store: Store | None,
    exhaustive: bool,
    progress: Callable[[str], None] | None,
) -> T:
    registry = Registry(project.settings.boundaries, str(project.settings.path or "settings"))
    code = Codebase(project, jobs, store, progress)

    def run() -> T:
        if exhaustive:
            code.lower_all()
        result = work(Program(code, registry))
        code.save()
        return result

    try:
        return with_deep_stack(run)
    except SettingsError:
        raise
    except Exception as error:
        raise AnalysisError(f"{type(error).__name__}: {error}", code.latest) from error
    finally:
        code.close()

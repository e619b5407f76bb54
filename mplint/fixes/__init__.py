"""Codemods, and the runner that verifies them. libcst is imported only when a finding may have a fix."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mplint.base.finding import Finding

if TYPE_CHECKING:
    from mplint.fixes.plan import FixPlan
    from mplint.workspace.tree import Project

__all__ = ["CODEMODS", "FixPlan", "attach_fixes", "fix_project"]

#: Each rule's codemod, as `folder.module.function` in this package. A run imports only those that its findings need.
CODEMODS = {
    "MP101": "hoisting.definitions.fix_nested_function",
    "MP102": "hoisting.lambdas.fix",
    "MP103": "hoisting.local_classes.fix",
    "MP104": "state.resources.fix",
    "MP105": "hoisting.definitions.fix_not_importable",
    "MP106": "hoisting.definitions.fix_name_mismatch",
    "MP201": "guarding.guard.fix",
    "MP202": "state.initializers.fix",
    "MP203": "options.start_methods.fix_set_at_import",
    "MP205": "guarding.repeats.fix",
    "MP301": "state.tensors.fix",
    "MP302": "options.start_methods.fix_cuda_after_fork",
    "MP401": "options.workers.fix",
    "MP502": "options.tokenizers.fix",
    "MP503": "state.resources.fix",
    "MP508": "options.loader_options.fix",
    "MP601": "options.samplers.fix",
}


def attach_fixes(project: Project, findings: Sequence[Finding]) -> list[Finding]:
    """The same findings, each with its fix or the reason that it has none. Nothing is analysed again."""
    if not any(finding.code in CODEMODS for finding in findings):
        return list(findings)
    from mplint.fixes.codemods import propose

    return [finding for finding, _ in propose(project, findings)]


def fix_project(
    project: Project,
    findings: Sequence[Finding],
    *,
    unsafe: bool,
    recheck: Callable[[Project], list[Finding]],
    recheck_all: Callable[[Project], list[Finding]],
    writable: Callable[[Path], bool],
) -> FixPlan:
    """Fix `findings` in memory.

    `recheck` gives a changed project's findings, filtered as `findings` were, and `recheck_all` gives them unfiltered.
    Only files for which `writable` holds are changed.
    """
    from mplint.fixes.runner import Runner

    return Runner(unsafe=unsafe, recheck=recheck, recheck_all=recheck_all, writable=writable).run(project, findings)

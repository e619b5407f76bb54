"""Rules about what silences findings. They look at a finished check, where the pages in `checks/` look at a program."""

from __future__ import annotations

import dataclasses
import importlib
from typing import TYPE_CHECKING

from mplint.base.catalogue import audits
from mplint.base.finding import Finding
from mplint.driver.noqa import is_ignored_in_file

if TYPE_CHECKING:
    from mplint.driver.checker import Checker


def audit(checker: Checker) -> list[Finding]:
    """The findings of the audits that are selected."""
    found = (
        dataclasses.replace(finding, code=code)
        for code in sorted(checker.project.settings.audit_codes)
        for finding in importlib.import_module(f"{__name__}.{audits()[code].path.stem}").check(checker)
    )
    return [finding for finding in found if not is_ignored_in_file(checker.project, finding)]

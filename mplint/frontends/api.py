"""The Python API."""

from __future__ import annotations

import os
from collections.abc import Iterable

from mplint.base.finding import Finding
from mplint.base.settings import Settings
from mplint.driver.audits import audit
from mplint.driver.cache import open_store
from mplint.driver.checker import Checker
from mplint.driver.results import Effort, order
from mplint.workspace.discovery import discover
from mplint.workspace.roots import absolute


def check(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = ".",
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    exclude: Iterable[str] = (),
    platforms: Iterable[str] | None = None,
    target_version: Iterable[str] | None = None,
    baseline: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    cache: bool = True,
    exhaustive: bool = False,
) -> list[Finding]:
    """The findings in these files and folders, sorted, as `mplint check` reports them. No file is changed.

    The project's settings apply, and the keywords act as the options of the same names do.
    Raises `SettingsError` for a wrong path, keyword or setting.
    """

    def adjust(settings: Settings) -> Settings:
        return settings.overridden(
            select=None if select is None else selected,
            ignore=ignored,
            exclude=excluded,
            platforms=None if platforms is None else systems,
            target_version=None if target_version is None else pythons,
            baseline=None if baseline is None else absolute(baseline),
        )

    selected, ignored, excluded, systems = (_listed(words or ()) for words in (select, ignore, exclude, platforms))
    pythons = _listed(target_version or ())
    effort = Effort(jobs, open_store() if cache else None, exhaustive)
    scopes = discover([paths] if isinstance(paths, str | os.PathLike) else paths, adjust)
    checkers = [Checker(scope, effort) for scope in scopes]
    return sorted((found for one in checkers for found in (*one.findings_with_fixes(), *audit(one))), key=order)


def _listed(words: Iterable[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)

"""Path patterns in the syntax of `.gitignore`."""

from __future__ import annotations

import functools
import re
import warnings
from collections.abc import Iterable


class Patterns:
    def __init__(self, lines: Iterable[str]) -> None:
        self._patterns = [pattern for line in lines if (pattern := _compile(line))]

    @classmethod
    def from_settings(cls, globs: Iterable[str]) -> Patterns:
        """Patterns as people write them in settings: also `./build` and `docs\\old`."""
        return cls(re.sub(r"^\./", "/", glob.replace("\\", "/")) for glob in globs)

    def verdict(self, relative: str) -> bool | None:
        """What the last pattern that matches says, or None. A folder's path ends in a slash."""
        for regex, is_match in reversed(self._patterns):
            if regex.search(relative):
                return is_match
        return None

    def verdict_on_entry(self, relative: str) -> bool | None:
        """As `verdict` during a walk, where a pattern that only matches a folder above has had its say."""
        for regex, is_match in reversed(self._patterns):
            # The one named group is the slash after a folder that matched.
            if any(not found.lastgroup or found.end() == len(relative) for found in regex.finditer(relative)):
                return is_match
        return None


@functools.cache
def _compile(line: str) -> tuple[re.Pattern[str], bool] | None:
    from pathspec import GitIgnoreSpec

    try:
        with warnings.catch_warnings(action="ignore"):  # `re` remarks on odd character classes.
            patterns = list(GitIgnoreSpec.from_lines([line]).patterns)
    except (ValueError, re.error):
        return None  # git, too, skips a pattern that it cannot read.
    for pattern in patterns:
        if pattern.include is not None and pattern.regex is not None:
            return pattern.regex, pattern.include
    return None

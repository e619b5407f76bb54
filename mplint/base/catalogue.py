"""The list of rules, read from the file names in `checks/` so that nothing has to be imported."""

from __future__ import annotations

import ast
import functools
from dataclasses import dataclass
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# Installed, the rules are inside the package; in a checkout they are beside it.
CHECKS_FOLDER = _PACKAGE / "checks" if (_PACKAGE / "checks").is_dir() else _PACKAGE.parent / "checks"


@dataclass(frozen=True)
class Rule:
    path: Path

    @property
    def code(self) -> str:
        return self.path.stem.partition("_")[0].upper()

    @property
    def name(self) -> str:
        return self.path.stem.partition("_")[2].replace("_", "-")

    @property
    def module(self) -> str:
        return f"mplint.checks.{self.path.stem}"

    @property
    def examples(self) -> Path:
        """The folder with `bad.py` and `good.py`."""
        return self.path.parent / "examples" / self.code.lower()

    @functools.cached_property
    def docstring(self) -> str:
        return ast.get_docstring(ast.parse(self.path.read_bytes())) or ""

    @property
    def summary(self) -> str:
        return self.docstring.partition("\n")[0]


@functools.cache
def rules() -> dict[str, Rule]:
    """Every rule by its code, in order."""
    found = (Rule(path) for path in sorted(CHECKS_FOLDER.glob("mp[0-9][0-9][0-9]_*.py")))
    return {rule.code: rule for rule in found}

"""The list of rules, read from the file names in `checks/` so that nothing has to be imported."""

from __future__ import annotations

import ast
import functools
from dataclasses import dataclass
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# Installed, the rules are inside the package; in a checkout they are beside it.
CHECKS_FOLDER = _PACKAGE / "checks" if (_PACKAGE / "checks").is_dir() else _PACKAGE.parent / "checks"

#: The worst first: the program fails or hangs; it silently gives wrong results; it works, but could work better.
SEVERITIES = ("crash", "silent", "advice")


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

    @property
    def docstring(self) -> str:
        return ast.get_docstring(self._page) or ""

    @property
    def summary(self) -> str:
        return self.docstring.partition("\n")[0]

    @functools.cached_property
    def severity(self) -> str:
        """What the page assigns to `SEVERITY`; "crash" if it has no such line."""
        for statement in self._page.body:
            match statement:
                case ast.Assign([ast.Name("SEVERITY")], ast.Constant(str(severity))):
                    return severity
        return "crash"

    @functools.cached_property
    def _page(self) -> ast.Module:
        return ast.parse(self.path.read_bytes())


@functools.cache
def rules() -> dict[str, Rule]:
    """Every rule about programs by its code, in order."""
    return _pages_in(CHECKS_FOLDER)


@functools.cache
def audits() -> dict[str, Rule]:
    """The rules about mplint's own comments and baseline. Each is off until its full code is selected."""
    return _pages_in(_PACKAGE / "driver" / "audits")


@functools.cache
def all_rules() -> dict[str, Rule]:
    return dict(sorted((rules() | audits()).items()))


def _pages_in(folder: Path) -> dict[str, Rule]:
    return {rule.code: rule for rule in map(Rule, sorted(folder.glob("mp[0-9][0-9][0-9]_*.py")))}

"""A rule's documentation: its module's docstring with its example programs spliced in."""

from __future__ import annotations

import re

from mplint.base.catalogue import Rule, all_rules
from mplint.base.settings import SettingsError, nearest_code


def find_rule(word: str) -> Rule:
    """The rule with this code or name."""
    for rule in all_rules().values():
        if word.upper() == rule.code or word.lower() == rule.name:
            return rule
    raise SettingsError(f"unknown rule `{word}`{nearest_code(word)}")


def documentation(rule: Rule, level: int = 1) -> str:
    """Markdown, with the title as a heading of this level."""
    deeper = "#" * (level + 1)
    text = re.sub(r"(?m)^## (.*)\n+", rf"{deeper} \1\n\n", rule.docstring)
    before, heading, after = text.partition(f"{deeper} Not reported")
    examples = [
        f"{deeper} {path.stem.title()}\n\n```python\n{path.read_text(encoding='utf-8').strip()}\n```"
        for path in (rule.examples / "bad.py", rule.examples / "good.py")
        if path.is_file()
    ]
    summary, _, details = before.partition("\n")
    severity = f"Severity: `{rule.severity}`."
    parts = (
        f"{'#' * level} {rule.code} {rule.name}",
        f"{summary} {severity}",
        details.strip(),
        *examples,
        heading + after,
    )
    return "\n\n".join(filter(None, parts)) + "\n"


def overview() -> str:
    width = max(len(rule.name) for rule in all_rules().values())
    return "".join(
        f"{rule.code}  {rule.name:{width}}  {rule.severity:6}  {rule.summary}\n" for rule in all_rules().values()
    )

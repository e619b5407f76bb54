"""Writes docs/rules.md from the rule modules. With `--check`, fails if it is out of date."""

import sys
from pathlib import Path

from mplint.base.catalogue import all_rules
from mplint.report.explain import documentation

PAGE = Path(__file__).resolve().parent.parent / "docs" / "rules.md"
INTRODUCTION = """\
<!-- Generated from checks/ by scripts/rules_page.py. Edit the rule's module or examples instead. -->

# Rules

Every rule but MP002 and MP003 is on by default. `mplint explain MP101` prints a rule's section in the terminal.
The [severity](cli.md#severities) says what happens to the program.

| Code | Name | Severity | Reports |
| --- | --- | --- | --- |
"""


def page():
    rows = (
        f"| [{code}](#{code.lower()}-{rule.name}) | {rule.name} | {rule.severity} | {rule.summary} |\n"
        for code, rule in all_rules().items()
    )
    return INTRODUCTION + "".join(rows) + "".join(f"\n{documentation(rule, 2)}" for rule in all_rules().values())


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        PAGE.write_bytes(page().encode())
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != page():
        sys.exit("docs/rules.md is out of date; run `python scripts/rules_page.py`")

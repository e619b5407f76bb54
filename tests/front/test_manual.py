"""The manual stays true of the rules."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from mplint.base.catalogue import CHECKS_FOLDER, rules

ROOT = Path(__file__).resolve().parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_no_two_rules_share_a_code():
    assert sorted(CHECKS_FOLDER.glob("mp*.py")) == [rule.path for rule in rules().values()]


def test_every_rule_has_a_symptom():
    assert {*re.findall(r"MP\d{3}", page("errors.md"))} == rules().keys() - {"MP001"}


def test_the_rule_that_the_manual_adds_works(tmp_path):
    section = page("extending.md").partition("## Add a rule")[2]
    rule, bad, good, expect = map(textwrap.dedent, re.findall(r"(?s)```(?:python|toml)\n(.*?) *```", section))
    shutil.copytree(ROOT / "mplint", tmp_path / "mplint")
    checks = shutil.copytree(CHECKS_FOLDER, tmp_path / "mplint" / "checks")
    (checks / "mp599_input_in_worker.py").write_text(rule)
    examples = checks / "examples" / "mp599"
    examples.mkdir()
    for name, text in {"bad.py": bad, "good.py": good, "expect.toml": expect}.items():
        (examples / name).write_text(text)

    def mplint(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-m", "mplint", *arguments]
        return subprocess.run(command, cwd=examples, env=environment, capture_output=True, text=True).stdout

    assert re.findall(r"(?m)^(\w+\.py):\S+ (MP\d+)", mplint("--no-cache")) == [("bad.py", "MP599")]
    assert re.search(r"[1-3] confirmed, .* 0 failed", mplint("confirm", "MP599"))

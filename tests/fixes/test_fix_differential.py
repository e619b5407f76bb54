"""Plain `--fix` never changes what a program does: each is run before and after, and its output and files compared.

`pytest tests/fixes/test_fix_differential.py -m slow` runs every habit alone, and 300 more mixtures.
"""

import contextlib
import io
import os
import random

import pytest
from fix_habits import HELPERS, SCRIPT_HABITS, SENDING_HABITS, program, script, sender
from fix_support import run_script

from mplint.frontends.cli import main

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the programs work only under fork before their fix")

#: Declining everything would pass the comparison, so these must be cured.
EVERYDAY = {
    *("constant", "options", "seeded draw", "sorted set", "settings load", "fitted object", "precision", "environment"),
    *("closure", "name read elsewhere", "default by position", "class", "view iterated", "lock", "opened handle"),
    *("global", "global and a pool", "table and a pool"),
}


def behaviour(folder, source, method):
    folder.mkdir()
    (folder / "helpers.py").write_text(HELPERS)
    printed = run_script(folder, source, method)
    files = {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    return printed, {path: data for path, data in files.items() if path.suffix != ".py"}


def is_cured_and_the_same(folder, source):
    (project := folder / "project").mkdir()
    (project / "helpers.py").write_text(HELPERS)
    (project / "main.py").write_text(source)
    with contextlib.redirect_stdout(io.StringIO()) as out:
        is_cured = main(["--no-cache", "--jobs", "1", "--fix", "--select", "MP1,MP201,MP202", str(project)]) == 0
    assert "fault in mplint" not in out.getvalue()
    fixed = (project / "main.py").read_text()
    if fixed == source:
        return False
    expected = behaviour(folder / "before", source, "fork")
    for method in ("fork", "spawn") if is_cured else ("fork",):
        assert behaviour(folder / method, fixed, method) == expected, f"under {method}:\n{fixed}"
    return is_cured


def slow_unless(is_quick, value):
    return pytest.param(value, marks=() if is_quick else pytest.mark.slow)


@pytest.mark.parametrize("name", [slow_unless(name in EVERYDAY, name) for name in (*SCRIPT_HABITS, *SENDING_HABITS)])
def test_one_habit(tmp_path, name):
    source = script([name], random.Random(0)) if name in SCRIPT_HABITS else sender([name])
    assert is_cured_and_the_same(tmp_path, source) or name not in EVERYDAY


@pytest.mark.parametrize("seed", [slow_unless(seed < 9, seed) for seed in range(309)])
def test_mixed_habits(tmp_path, seed):
    is_cured_and_the_same(tmp_path, program(seed))

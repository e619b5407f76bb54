"""Baselines across releases and formatters, and their stale entries."""

import json
from pathlib import Path

import pytest

UNFORMATTED = """\
import threading
from multiprocessing import Pool

def make( factor ):
    def scale(value, offset = .5, label = u'one', rounding_mode_for_the_result = 'nearest', strict = False):  # it's old
        return value*factor
    return scale

def run(items):
    with Pool(2) as pool:
        pool.map(make(2), items); pool.map(lambda x:x+1., items)
        pool.starmap(
            lambda a, b: a,
            items
        )
        pool.map(print, [items, items, items, items, items, items, 'a' 'b', 0XFF, threading.Lock()])
"""
#: As the release 0c77bdd wrote it for that file.
RELEASED = (Path(__file__).parent / "released-baseline.json").read_bytes()


def test_a_baseline_of_the_first_release_opens_and_outlasts_ruff_format(write, cli, found, python):
    write({"jobs.py": UNFORMATTED, "old.json": RELEASED})
    assert [line.split()[1] for line in found()] == ["MP101", "MP102", "MP102", "MP104"]
    assert found("--baseline=old.json", "--extend-select=MP003") == []
    pytest.importorskip("ruff")
    for width in (40, 200):
        assert "1 file reformatted" in python("-m", "ruff", "format", "-n", f"--line-length={width}", "jobs.py").out
        assert len(found()) == 4
        assert found("--baseline=old.json", "--extend-select=MP003") == []


def test_a_rewritten_line_is_a_new_finding(write, found):
    write({"jobs.py": UNFORMATTED.replace("lambda a, b: a,", "lambda a, b: b,"), "old.json": RELEASED})
    assert found("--baseline=old.json") == ["jobs.py:13:13 MP102"]


def test_stale_entries_are_reported_on_request(sample, write, cli, found):
    write({"setup.cfg": "", "pyproject.toml": '[tool.mplint]\nbaseline = "b.json"'})
    cli("--write-baseline")
    write({"quick.py": ""})
    assert found() == found("--select=ALL") == []
    assert found("--extend-select=MP003") == ["b.json:5:5 MP003"]
    (row,) = json.loads(cli("--extend-select=MP003", "--output-format=json").out)
    assert (row["severity"], row["message"][:28]) == ("advice", "quick.py no longer has MP102")
    for unchecked in ("lib", "--ignore=MP102", "--exclude=quick.py"):
        assert found("--extend-select=MP003", unchecked) == []
    Path("quick.py").unlink()
    assert found("--extend-select=MP003") == ["b.json:5:5 MP003"]

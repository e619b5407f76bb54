import json
from pathlib import Path

import pytest

CLOSURE, LAMBDA = "lib/tasks.py:2:9 MP101", "quick.py:5:24 MP102"


def append(name, row, comment):
    lines = Path(name).read_text().split("\n")
    lines[row - 1] += comment
    Path(name).write_text("\n".join(lines))


@pytest.mark.parametrize(
    ("comment", "is_silent"),
    [
        ("# noqa", True),
        ("# NOQA:E501 MP101 why", True),
        ("# noqa: E501, MP1", True),
        ("# type: ignore  # mplint: ignore[MP102, MP101]", True),
        ("# noqa: E501  # mplint: ignore", True),
        ("# noqa: MP102", False),
        ("#noqa", False),
        ("# mplint: ignore[MP102]", False),
        ("# mplint: ignore[]", False),
        ("# mplint: ignore[MP101", False),
        ("# mplint: ignored", False),
    ],
)
@pytest.mark.parametrize("end", [("lib/tasks.py", 2), ("main.py", 7)], ids=["origin", "boundary"])
def test_comments_work_at_either_end(sample, found, end, comment, is_silent):
    append(*end, f"  {comment}")
    assert found("lib") == ([] if is_silent else [CLOSURE])


def test_a_comment_in_a_cell_and_in_a_config(write, found, notebook, script):
    cells = ("# noqa", script.replace("2]))", "2]))  # noqa: MP102"), script)
    write({"n.ipynb": notebook(*cells), "a.yaml": "num_workers: 1  # noqa: MP401\nval_num_workers: 2"})
    assert found("--platform=windows") == ["a.yaml:2:18 MP401", "n.ipynb:5:24 MP102"]


def test_fix_leaves_silenced_findings_alone(sample, cli):
    append("quick.py", 5, "  # noqa: MP102")
    before = Path("quick.py").read_text()
    assert cli("--fix", "--unsafe-fixes").status == 0
    assert Path("quick.py").read_text() == before


def test_a_baseline_survives_moved_lines_and_lets_new_findings_through(sample, write, cli, found, script):
    assert cli("--write-baseline").out.startswith("Wrote 2 findings to mplint-baseline.json.\n")
    write({"pyproject.toml": '[tool.mplint]\nbaseline = "mplint-baseline.json"', "quick.py": f"import os\n\n{script}"})
    append("lib/tasks.py", 2, "  # to do")
    assert cli()[0] == 0
    assert "The baseline hides 2." in cli().out
    write({"quick.py": script + script.splitlines()[-1], "new.py": script})
    assert found() == ["new.py:5:24 MP102", "quick.py:6:24 MP102"]


def test_of_two_equal_lines_the_new_one_is_reported(write, cli, found):
    function = "def {}():\n    Pool().map(lambda x: x, [1])\n"
    write({"a.py": "from multiprocessing import Pool\n" + function.format("old")})
    cli("--write-baseline", "--baseline=b.json")
    write({"a.py": "from multiprocessing import Pool\n" + function.format("new") + function.format("old")})
    assert found("--baseline=b.json") == ["a.py:3:16 MP102"]


def test_the_file_is_sorted_and_a_partial_run_keeps_the_other_entries(sample, write, cli):
    cli("--write-baseline")
    write({"quick.py": ""})
    cli("--write-baseline", "quick.py")
    cli("--write-baseline", "--select=MP2")
    assert Path("mplint-baseline.json").read_text() == (
        '{\n  "version": 1,\n  "findings": [\n'
        '    {"path": "lib/tasks.py", "code": "MP101", "scope": "make_scaler", "line": "def scale(value):"}\n  ]\n}\n'
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<<<<<<< HEAD", "not a valid baseline (Expecting value"),
        ("[]", "not a valid baseline"),
        (json.dumps({"version": 1, "findings": [{"path": 3}]}), "finding 1 is incomplete"),
        (json.dumps({"version": 2}), "a newer mplint wrote this baseline"),
    ],
)
@pytest.mark.parametrize("more", [[], ["--write-baseline"]])
def test_a_damaged_baseline_is_an_error_and_is_not_overwritten(sample, write, cli, text, message, more):
    write({"b.json": text})
    run = cli("--baseline=b.json", *more)
    assert (run.status, Path("b.json").read_text()) == (2, text)
    assert "b.json: " in run.err
    assert message in run.err


def test_a_missing_baseline_is_an_error(sample, cli):
    assert "the baseline does not exist" in cli("--baseline=b.json").err


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"app/setup.py": ""}, '`baseline = "mplint-baseline.json"` under [tool.mplint] in app/pyproject.toml.'),
        ({"app/setup.cfg": "[mplint]\n"}, "`baseline = mplint-baseline.json` under [mplint] in app/setup.cfg."),
    ],
)
def test_a_new_baseline_is_to_be_named_beside_the_other_settings(write, cli, script, files, advice):
    write({**files, "app/quick.py": script})
    assert cli("--write-baseline", "app").out.endswith(f"To use it, put {advice}\n")

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mplint
from mplint.base.catalogue import all_rules

CLOSURE, LAMBDA = "lib/tasks.py:2:9 MP101", "quick.py:5:24 MP102"
LOADER = "from torch.utils.data import DataLoader\n\ndef load(rows):\n    return DataLoader(rows, num_workers=2)\n"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", [CLOSURE, LAMBDA]),
        ("lib/tasks.py", [CLOSURE]),
        ("quick.py --no-cache lib lib/tasks.py", [CLOSURE, LAMBDA]),
        ("--select MP102", [LAMBDA]),
        ("--select MP2,MP102 --select MP101", [CLOSURE, LAMBDA]),
        ("--select MP1 --ignore MP102", [CLOSURE]),
        ("--exclude quick.py", [CLOSURE]),
        ("--exclude quick.py quick.py", [LAMBDA]),
        ("--exclude quick.py --force-exclude quick.py", []),
        ("--exhaustive --jobs 2 -- .", [CLOSURE, LAMBDA]),
    ],
)
def test_paths_and_selection(sample, found, arguments, expected):
    assert found(*arguments.split()) == expected


def test_exit_status(sample, cli):
    assert [cli(*arguments).status for arguments in (["check"], ["--exit-zero"], ["--select=MP5"])] == [1, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--selct MP1", "unknown option `--selct`; did you mean `--select`?"),
        ("--select MP999", "unknown rule code `MP999`"),
        ("--platform windoze", "did you mean `windows`?"),
        ("--jobs 0", "`0` is not a number above 0"),
        ("--output-format xml", "invalid choice: 'xml'"),
        ("--exit-zero mian.py", "no such file or folder: `mian.py`; did you mean `main.py`?"),
        ("- main.py", "standard input cannot be checked together with other paths"),
        ("--fix --write-baseline", "cannot be combined"),
        ("--output-file lib", "cannot write to lib"),
        ("explain MP110", "unknown rule `MP110`; did you mean"),
    ],
)
def test_a_wrong_call_is_one_line_and_status_2(sample, cli, arguments, message):
    run = cli(*arguments.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err


def test_the_summary_states_the_targets(write, cli):
    write({"a.py": "", ".python-version": "3.12"})
    assert cli().out == (
        "All checks passed! Checked 1 file for Linux, macOS and Windows with Python 3.12 "
        "(assumed; narrow with `--platform` or the `platforms` setting).\n"
    )
    assert cli("--platform=linux").out == "All checks passed! Checked 1 file for Linux with Python 3.12.\n"


def test_an_empty_folder_warns(cli):
    assert cli() == (0, "All checks passed!\n", "mplint: warning: no Python files or notebooks under the given paths\n")


def test_a_run_on_the_boundarys_file_points_to_the_finding_elsewhere(sample, cli):
    run = cli("main.py")
    assert run.status == 0
    assert "Not shown: 1 problem in other files" in run.out


def test_platform_option_and_per_file_ignores(write, found):
    write({"a.py": LOADER, "tests/b.py": LOADER, "c.yaml": "num_workers: 3\n"})
    assert found() == []
    write({"setup.cfg": "[mplint]\nper-file-ignores = tests/*: MP4"})
    assert found("--platform", "windows") == ["a.py:4:41 MP401", "c.yaml:1:14 MP401"]


def test_statistics_and_output_file(sample, cli):
    assert cli("--statistics", "--output-format=json", "-o", "out/counts.json") == (1, "", "")
    rows = json.loads(Path("out/counts.json").read_bytes())
    assert [(row["code"], row["count"]) for row in rows] == [("MP101", 1), ("MP102", 1)]
    assert re.match(r"1\tMP101\t\[.\] nested-function\n", cli("--statistics").out)


def test_colour(sample, cli, monkeypatch):
    assert "\x1b[" not in cli().out
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[" in cli().out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[" not in cli().out


def test_standard_input_stands_for_a_file_of_the_project(sample, found, script):
    unsaved = b"\n\n" + Path("lib/tasks.py").read_bytes()
    assert found("--stdin-filename", "lib/tasks.py", "-", stdin=unsaved) == ["lib/tasks.py:4:9 MP101"]
    assert found("--stdin-filename", "new/file.py", stdin=script.encode()) == ["new/file.py:5:24 MP102"]
    assert found("-", stdin=script.encode()) == ["-:5:24 MP102"]
    assert found() == [CLOSURE, LAMBDA]


def test_diff_changes_nothing_and_fix_cures(sample, cli, found, python):
    diff = cli("--diff", "--unsafe-fixes")
    assert (diff.status, diff.err) == (1, "Would fix 2 problems.\n")
    assert "-    def scale(value):" in diff.out
    assert found() == [CLOSURE, LAMBDA]
    fix = cli("--fix", "--unsafe-fixes")
    assert fix.status == 0
    assert fix.out.startswith("Found 2 problems (2 fixed, 0 remaining).")
    assert python("main.py").out == "[3, 6]\n"
    assert cli("--diff", "--unsafe-fixes")[:2] == (0, "")


def test_fix_stays_within_the_given_paths(sample, cli, found):
    cli("--fix", "--unsafe-fixes", "quick.py")
    assert found() == [CLOSURE]


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_fix_does_not_follow_a_link_out_of_the_given_paths(write, cli, script):
    write({"outside/real.py": script, "inside/a.py": ""})
    os.symlink("../outside/real.py", "inside/link.py")
    assert cli("--fix", "--unsafe-fixes", "inside").status == 1
    assert Path("outside/real.py").read_text() == script


def test_fix_on_standard_input_prints_only_the_source(sample, cli, python, script):
    run = cli("--fix", "--unsafe-fixes", "--stdin-filename=quick.py", "-", stdin=script.encode())
    assert python("-c", "import sys; compile(sys.stdin.read(), '', 'exec')", stdin=run.out).status == 0
    assert "lambda" not in run.out
    assert "1 fixed" in run.err
    assert Path("quick.py").read_text() == script
    assert cli("--fix", "-", stdin=b"x = 1\n").out == "x = 1\n"


def test_the_github_format_fills_the_job_summary(sample, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    assert len(cli("--output-format=github").out.splitlines()) == 2
    summary = (tmp_path / "summary").read_text(encoding="utf-8")
    assert "| <code>lib/tasks.py:2:9</code> | MP101 |" in summary
    assert "\n-    def scale(value):\n" in summary


def test_crossings_tell_what_was_seen_from_what_was_not(sample, write, cli):
    write(
        {"blind.py": "import multiprocessing, vendor\n\ndef go():\n    multiprocessing.Pool().map(vendor.get(), [])\n"}
    )
    seen, blind = cli("crossings", "main.py").out, cli("crossings", "blind.py").out
    assert "main.py:7:" in seen
    assert "scale" in seen
    assert "quick.py" not in seen
    assert ", 0 with unresolved values" in seen
    assert ", 1 with unresolved values" in blind
    rows = json.loads(cli("crossings", "--output-format=json", "blind.py").out)["crossings"]
    assert False in [sent["resolved"] for row in rows for sent in row["sent"]]


def test_explain(cli):
    text = cli("explain", "mp101").out
    assert re.findall(r"(?m)^## (.*)", text) == ["Why it fails", "Bad", "Good", "Not reported", "Fix"]
    assert cli("explain", "nested-function").out == text
    assert [line.split()[0] for line in cli("explain").out.splitlines()] == list(all_rules())


def test_python_api(sample):
    (finding,) = mplint.check("lib", select=["MP1"])
    assert (finding.code, finding.span.path, finding.span.start) == (
        "MP101",
        sample / "lib/tasks.py",
        mplint.Position(2, 9),
    )
    assert finding.boundary.path == sample / "main.py"
    assert finding.fix is not None
    assert [found.code for found in mplint.check([sample], ignore="MP101", cache=False)] == ["MP102"]
    with pytest.raises(mplint.SettingsError, match="no such file"):
        mplint.check("absent")


def test_every_public_name_exists():
    assert [getattr(mplint, name).__name__ for name in mplint.__all__] == mplint.__all__


def test_the_bundled_example(cli):
    rows = json.loads(cli("--output-format=json", Path(__file__).parents[2] / "examples" / "reviews").out)
    assert [(Path(row["filename"]).name, row["code"]) for row in rows] == [("tasks.py", "MP101"), ("train.py", "MP201")]


def test_no_file_of_the_project_stands_in_for_a_module(sample, write, python):
    write({f"{name}.py": "raise SystemExit(7)" for name in ("__future__", "argparse", "json", "libcst", "typing")})
    assert "Found 2 problems" in python("-m", "mplint").out


def test_a_console_that_is_not_utf8(write, python, script):
    write({"数据.py": script})
    run = python("-m", "mplint", PYTHONIOENCODING="ascii")
    assert (run.status, run.err) == (1, "")
    assert run.out.startswith("\\u6570\\u636e.py:5:24: MP102")


@pytest.mark.windows
def test_a_closed_pipe_is_no_error(sample):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "mplint"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_and_is_wiped(monkeypatch):
    from mplint.frontends.cli import console

    screen, terminal = os.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(console, "PROGRESS_DELAY", 0)
    with open(terminal, "w") as stderr, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stderr)
        with console.progress() as step:
            step("parsing 3 files")
            while b"mplint: parsing 3 files" not in shown.read(1000):
                pass
        os.write(terminal, b"end")
        rest = b""
        while not rest.endswith(b"end"):
            rest += shown.read(1000)
        assert rest.endswith(b"   \rend")
        monkeypatch.setenv("CI", "true")
        with console.progress() as step:
            assert step is None


def test_standard_input_has_a_files_size_limit(cli):
    run = cli("--fix", "-", stdin=b"\n" * ((10 << 20) + 1))
    assert run == (2, "", "mplint: error: standard input is larger than the limit of 10 MiB\n")


def test_the_summary_counts_the_limits_that_crossings_lists(write, cli):
    steps = "".join(f"def step{n}(item):\n    return step{n + 1}(item)\n" for n in range(12))
    deep = f"import multiprocessing\ndef main():\n    multiprocessing.Pool().map(step0, [1])\n{steps}"
    write({"pyproject.toml": "", "deep.py": deep, "plain.py": "x = 1\n"})
    for command in ([], ["crossings"]):
        assert "1 place not fully analysed" in cli(*command, "deep.py").out
        assert "not fully analysed" not in cli(*command, "plain.py").out

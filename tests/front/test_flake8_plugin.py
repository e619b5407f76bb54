"""The plugin, through the real flake8."""

import multiprocessing
import re
from pathlib import Path

import pytest

CLOSURE, LAMBDA = "lib/tasks.py:2:9 MP101", "quick.py:5:24 MP102"

# flake8 under a chosen start method. Every process logs each analysis, and fails it while `FAIL_ON` holds code.
DRIVER = """\
import multiprocessing, os, sys
import flake8.main.cli
from mplint.driver import analysis

def create(self, *arguments, real=analysis.Analyser.__init__):
    with open(os.environ["LOG"], "a") as log:
        log.write("analysed\\n")
    real(self, *arguments)

def examine(self, part, codes, real=analysis.Analyser.examine):
    if "FAIL_ON" in os.environ and (path := part.root / os.environ["FAIL_ON"]) in part.code_files and part.data(path):
        raise analysis.AnalysisError("injected", path)
    return real(self, part, codes)

analysis.Analyser.__init__, analysis.Analyser.examine = create, examine
if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    sys.exit(flake8.main.cli.main(sys.argv[2:]))
"""


def places(run):
    rows = re.findall(r"(?m)^(?:\.[/\\])?(.*?:\d+:\d+): (\w+) ", run.out)
    return [f"{place} {code}".replace("\\", "/") for place, code in rows]


@pytest.fixture
def flake8(python):
    return lambda *arguments, **options: python("-m", "flake8", "--jobs=1", *arguments, **options)


@pytest.fixture
def driven(python, tmp_path):
    """flake8's run, and how many analyses it took. No cache can stand in for the parent's work."""

    def driven(*arguments, **environment):
        (tmp_path / "driver.py").write_text(DRIVER)
        log = tmp_path / "log"
        log.write_text("")
        run = python(tmp_path / "driver.py", *arguments, LOG=str(log), MPLINT_CACHE_DIR=str(log), **environment)
        return run, len(log.read_text().split())

    return driven


def test_same_lines_as_mplint(sample, flake8, cli):
    ours = cli("--output-format=concise").out.replace(" [*]", "").splitlines()[:2]
    assert [line[2:].replace("\\", "/") for line in flake8().out.splitlines()] == ours


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_the_project_is_analysed_once_under_every_start_method(sample, driven, method):
    run, analyses = driven(method, "--jobs=2")
    assert (places(run), run.err, analyses) == ([CLOSURE, LAMBDA], "", 1)


@pytest.mark.parametrize("option", ["--select=E,F", "--extend-ignore=MP"])
def test_no_work_when_deselected(sample, driven, option):
    assert driven("spawn", "--jobs=1", option) == ((0, "", ""), 0)


@pytest.mark.parametrize(
    ("arguments", "files", "expected"),
    [
        (["lib/tasks.py", "absent.py"], {}, ["absent.py:0:1 E902", CLOSURE]),
        (["--extend-ignore=MP101"], {}, [LAMBDA]),
        (["--exclude=main.py"], {"setup.cfg": "[flake8]\nper-file-ignores = quick.py:MP1"}, [CLOSURE]),
        ([], {"pyproject.toml": "", "setup.cfg": "[mplint]\nignore = MP102"}, [CLOSURE]),
    ],
)
def test_options_and_settings(sample, write, flake8, arguments, files, expected):
    write(files)
    assert places(flake8(*arguments)) == expected


def test_noqa_means_the_same_in_both_tools(write, flake8, found, script):
    call = "pool.map(lambda x: x + 1, [1, 2]))"
    write(
        {
            "plain.py": script.replace(call, f"{call}  # noqa: MP102"),
            "other_code.py": script.replace(call, f"{call}  # noqa: E501"),
            "long_string.py": script.replace("[1, 2]))", "'''\n'''))  # noqa"),
            "backslash.py": script.replace("[1, 2]))", "\\\n[]))  # noqa"),
            "whole.py": f"# flake8: noqa\n{script}",
        }
    )
    assert places(flake8("--select=MP")) == found() == ["other_code.py:5:24 MP102"]
    assert len(places(flake8("--select=MP", "--disable-noqa"))) == 5


def test_unsaved_text_on_standard_input(sample, flake8, script):
    unsaved = "# coding: utf-8\n# é\n" + Path("lib/tasks.py").read_text()
    assert places(flake8("--stdin-display-name=lib/tasks.py", "-", stdin=unsaved)) == ["lib/tasks.py:4:9 MP101"]
    assert places(flake8("-", stdin=script)) == ["stdin:5:24 MP102"]


def test_a_failure_is_one_finding_and_the_run_goes_on(sample, write, driven):
    write({"style.py": "import os\n"})
    run, _ = driven("spawn", "--jobs=1", FAIL_ON="quick.py")
    assert places(run) == [CLOSURE, "quick.py:1:1 MP001", "style.py:1:1 F401"]
    assert "injected" in run.out


def test_wrong_settings_pass_no_file_as_clean(write, flake8):
    write({"setup.cfg": "[mplint]\nselct = MP1", "a.py": "import os\n"})
    run = flake8()
    assert sorted(places(run)) == ["a.py:1:1 F401", "a.py:1:1 MP001"]
    assert "did you mean `select`?" in run.out

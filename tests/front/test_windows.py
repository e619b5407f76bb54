"""What differs on Windows: drives, backslashes, line ends, code pages, and files that are held open."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mplint.base import writing

pytestmark = pytest.mark.windows
windows_only = pytest.mark.skipif(os.name != "nt", reason="needs Windows")


def test_annotations_are_utf8_under_a_legacy_code_page(write, script):
    write({"é日.py": script})
    command = [sys.executable, "-m", "mplint", "--output-format=github"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.stdout.startswith("::error title=MP102,file=é日.py,line=5,".encode())


def test_crlf_changes_no_place_and_survives_a_fix(write, script, cli, found):
    write({"a.py": script.replace("\n", "\r\n").encode()})
    assert found() == ["a.py:5:24 MP102"]
    assert cli("--fix", "--unsafe-fixes").status == 0
    fixed = Path("a.py").read_bytes()
    assert b"lambda" not in fixed
    assert fixed.count(b"\n") == fixed.count(b"\r\n")


@windows_only
@pytest.mark.parametrize(
    "spelling", [r"lib\tasks.py", r".\LIB\\", r"lib\*.py", r"**\task?.py", r"{drive}lib", r"{cwd}\lib"]
)
def test_every_spelling_of_a_path_gives_one_name(sample, cli, spelling):
    path = spelling.format(drive=sample.drive, cwd=str(sample).swapcase())
    assert cli("--output-format=concise", path).out.startswith("lib/tasks.py:2:9: MP101")


@windows_only
@pytest.mark.parametrize("is_inside", [True, False], ids=["from the project", "from another folder"])
def test_paths_in_every_format(sample, cli, monkeypatch, is_inside):
    monkeypatch.chdir(sample if is_inside else os.environ["SYSTEMROOT"])
    file = sample / "lib" / "tasks.py"
    name = "lib/tasks.py" if is_inside else file.as_posix()

    def output(kind):
        return cli(f"--output-format={kind}", file).out

    assert output("full").startswith(f"{name}:2:9: ")
    assert f",file={name.replace(':', '%3A')},line=2," in output("github")
    assert json.loads(output("gitlab"))[0]["location"]["path"] == name
    assert json.loads(output("json"))[0]["filename"] == str(file)
    location = json.loads(output("sarif"))["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == (name if is_inside else file.as_uri())


@windows_only
def test_a_file_that_stays_open_is_left_alone_with_the_reason(write, script, cli):
    write({"a.py": script})
    with open("a.py") as held:
        run = cli("--fix", "--unsafe-fixes")
        assert held.read() == script
    assert "a.py: not fixed, because it could not be written: another program has it open" in run.err
    assert (run.status, os.listdir()) == (1, ["a.py"])


@windows_only
def test_a_file_that_is_open_for_a_moment_is_written(monkeypatch):
    Path("a.py").write_bytes(b"old")
    with open("a.py") as held:
        monkeypatch.setattr(writing.time, "sleep", lambda seconds: seconds and held.close())
        writing.write_atomically(Path("a.py"), b"new", expected=b"old")
    assert Path("a.py").read_bytes() == b"new"

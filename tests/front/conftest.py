import io
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from mplint.frontends.cli import main

LAMBDA_SCRIPT = """\
from multiprocessing import Pool

if __name__ == "__main__":
    with Pool(2) as pool:
        print(pool.map(lambda x: x + 1, [1, 2]))
"""
TASKS = """\
def make_scaler(factor):
    def scale(value):
        return value * factor

    return scale
"""
MAIN = """\
from multiprocessing import Pool

from lib.tasks import make_scaler

if __name__ == "__main__":
    with Pool(2) as pool:
        print(pool.map(make_scaler(3), [1, 2]))
"""


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has an empty working folder and cache, and sees no CI service."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "MPLINT_", "CI_", "CONDA_", "VIRTUAL_ENV", "FORCE_COLOR", "NO_COLOR")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("MPLINT_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def write():
    """Writes files, given by name, into the working folder and returns that folder."""

    def write(files):
        for name, contents in files.items():
            path = Path(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents if isinstance(contents, bytes) else textwrap.dedent(contents).encode())
        return Path.cwd()

    return write


@pytest.fixture
def script():
    """A script with MP102 at 5:24."""
    return LAMBDA_SCRIPT


@pytest.fixture
def sample(write):
    """A project with MP101 at lib/tasks.py:2:9, whose boundary is main.py:7, and MP102 at quick.py:5:24."""
    files = {"lib/__init__.py": "", "lib/tasks.py": TASKS, "main.py": MAIN, "quick.py": LAMBDA_SCRIPT}
    return write({"pyproject.toml": "[tool.mplint]\n", **files})


@pytest.fixture
def notebook():
    """The text of a notebook. A string is a code cell; a dict is taken as it is."""

    def notebook(*cells, **metadata):
        entries = [
            {"cell_type": "code", "source": cell.splitlines(True), "outputs": []} if isinstance(cell, str) else cell
            for cell in cells
        ]
        return json.dumps({"cells": entries, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}, indent=1)

    return notebook


@pytest.fixture
def cli(capsysbinary, monkeypatch):
    """Runs the command line in this process."""

    def cli(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main([str(argument) for argument in arguments])
        return Run(status, *(data.decode().replace(os.linesep, "\n") for data in capsysbinary.readouterr()))

    return cli


@pytest.fixture
def found(cli):
    """The findings of a run, as `path:row:column CODE`."""

    def found(*arguments, stdin=b""):
        run = cli("--output-format=json", *arguments, stdin=stdin)
        assert run.status in (0, 1), run.err
        return [
            "{}:{row}:{column} {}".format(
                Path(os.path.relpath(row["filename"])).as_posix(), row["code"], **row["location"]
            )
            for row in json.loads(run.out)
        ]

    return found


@pytest.fixture
def python():
    """Runs Python in a process of its own."""

    def python(*arguments, stdin="", **environment):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, "PYTHONUTF8": "1", **environment},
            timeout=120,
        )
        return Run(done.returncode, done.stdout, done.stderr)

    return python

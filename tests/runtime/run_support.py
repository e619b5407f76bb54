"""Runs the real tools on programs that a test writes."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from mplint.base.catalogue import rules

RUN = [sys.executable, "-m", "mplint", "run"]
STOPPED = "mplint run: stopped the program"
SHOW_METHOD = "import multiprocessing\nprint(multiprocessing.get_start_method())"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, or POSIX signals")
windows_only = pytest.mark.skipif(os.name != "nt", reason="needs Windows")
FORKSERVER = pytest.param("forkserver", marks=posix_only)
FORK = pytest.param("fork", marks=posix_only)


def bad_example(code):
    return (rules()[code].examples / "bad.py").read_text()


def write(folder, files):
    """A source, as `main.py`, or a dict of files."""
    for name, text in ({"main.py": files} if isinstance(files, str) else files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")


def finish(command, folder, **options):
    """Returning at all proves that no process is left, since each would hold the pipes open."""
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=240, **options)


def diagnosis(done):
    assert "mplint run:" in done.stderr, done.stderr
    return done.stderr[done.stderr.index("mplint run:") :]


def make_environment(folder):
    """A virtual environment with nothing in it. Returns its interpreter."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return Path(folder, "Scripts/python.exe" if os.name == "nt" else "bin/python")

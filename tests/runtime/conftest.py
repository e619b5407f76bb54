import os
import sys

import pytest

pytest.register_assert_rewrite("run_support")

from run_support import RUN, finish, write  # noqa: E402


@pytest.fixture(autouse=True)
def no_active_environment(monkeypatch):
    """Programs run in the tests' own Python, and their ranks talk on the loopback interface."""
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    if sys.platform != "win32":
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")


@pytest.fixture
def run(tmp_path):
    """Writes files and calls `mplint run` on them; by default on `main.py`."""

    def run(files, *arguments, **options):
        write(tmp_path, files)
        return finish([*RUN, *(arguments or ["main.py"])], tmp_path, **options)

    return run

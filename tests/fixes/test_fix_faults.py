"""`--fix` is stopped at every step of its writing. Each file is then old or fixed, and a second run ends the job."""

import itertools
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from mplint.fixes.plan import Change, FixPlan
from mplint.workspace.tree import open_project

BEFORE, AFTER = b"old = 1\n" * 3000, b"new = 2\n" * 3000
NAMES = ("a.py", "b.py")

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals, limits and modes")


@pytest.fixture
def plan(tmp_path):
    changes = [Change(tmp_path / name, BEFORE, AFTER) for name in NAMES]
    for change in changes:
        change.path.write_bytes(BEFORE)
    return FixPlan(changes, 2, [], lambda unwritten: (2 - len(unwritten), []))


def contents(folder):
    return tuple((folder / name).read_bytes() for name in NAMES)


def write_until(plan, step, stop):
    """Call `stop` at that step, a step being the start or end of a built-in call. False if there are fewer."""
    steps = itertools.count()

    def watch(frame, event, function):
        if event in ("c_call", "c_return") and next(steps) == step:
            stop()

    sys.setprofile(watch)
    try:
        replace(plan, unwritten=[]).write()
    finally:
        sys.setprofile(None)
    return next(steps) > step


def killed_at(plan, step):
    if not (child := os.fork()):
        try:
            write_until(plan, step, lambda: os.kill(os.getpid(), signal.SIGKILL))
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def interrupted_at(plan, step):
    def interrupt():
        raise KeyboardInterrupt

    try:
        assert not write_until(plan, step, interrupt), "the interrupt was swallowed"
    except KeyboardInterrupt:
        return True
    return False


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
@pytest.mark.parametrize("stopped_at", [killed_at, interrupted_at])
def test_a_stop_at_any_step_loses_nothing(tmp_path, plan, stopped_at):
    seen = set()
    for step in itertools.count():
        if not stopped_at(plan, step):
            break
        seen.add(contents(tmp_path))
        listing = open_project(tmp_path).listing
        assert {path.name for path in listing.code | listing.other} == set(NAMES)
        strays = [path for path in tmp_path.iterdir() if path.name not in NAMES]
        assert len(strays) <= (stopped_at is killed_at)
        assert (plan.write(), contents(tmp_path)) == ([], (AFTER, AFTER))
        for path in strays:
            path.unlink()
        for change in plan.changes:
            change.path.write_bytes(BEFORE)
    assert seen == {(BEFORE, BEFORE), (AFTER, BEFORE), (AFTER, AFTER)}


def test_a_second_run_at_any_step_does_no_harm(tmp_path, plan):
    complaints = []
    for step in itertools.count():
        if not write_until(plan, step, lambda: complaints.extend(plan.write())):
            break
        assert (complaints, contents(tmp_path), len(os.listdir(tmp_path))) == ([], (AFTER, AFTER), 2)
        for change in plan.changes:
            change.path.write_bytes(BEFORE)
    assert step > 0


def test_a_private_file_is_never_open_to_others(tmp_path, plan):
    modes = set()
    for change in plan.changes:
        change.path.chmod(0o600)

    def look(*_):
        modes.update(path.stat().st_mode & 0o777 for path in tmp_path.iterdir() if path.stat().st_size)

    sys.setprofile(look)
    try:
        plan.write()
    finally:
        sys.setprofile(None)
    assert (modes, contents(tmp_path)) == ({0o600}, (AFTER, AFTER))


def test_a_disk_that_fills_up_midway_spoils_no_file(tmp_path):
    small = 'import multiprocessing\n\nif __name__ == "__main__":\n    multiprocessing.Pool().map(lambda x: -x, [1])\n'
    large = small + "# padding\n" * 1000
    (tmp_path / "large.py").write_text(large)
    (tmp_path / "small.py").write_text(small)
    limited = (
        "import resource, sys; from mplint.frontends.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)); sys.exit(main())"
    )
    command = [sys.executable, "-Bc", limited, "--fix", "--no-cache"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, sorted(os.listdir(tmp_path))) == (1, ["large.py", "small.py"])
    assert "large.py: not fixed, because it could not be written" in done.stderr
    assert "(1 fixed, 1 remaining)" in done.stdout
    assert (tmp_path / "large.py").read_text() == large
    assert "lambda" not in (tmp_path / "small.py").read_text()

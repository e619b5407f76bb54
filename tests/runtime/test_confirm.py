import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mplint.base.catalogue import Rule, rules
from mplint.runtime import confirm, trial
from mplint.runtime.examples import examples_of

CHECKOUT = Path(__file__).resolve().parents[2]
NO_GPU = trial.Machine("3.11.0", "Linux x86_64", "2.0.0")


@pytest.fixture(autouse=True)
def machine_without_gpu(monkeypatch):
    monkeypatch.setattr(trial, "inspect_machine", lambda: NO_GPU)


@pytest.fixture
def copy_of(tmp_path, monkeypatch):
    """Makes a copy of one rule's examples the only ones there are, and returns its folder."""

    def copy_of(code):
        rule = Rule(tmp_path / rules()[code].path.name)
        shutil.copytree(rules()[code].examples, rule.examples)
        monkeypatch.setattr(confirm, "rules", lambda: {code: rule})
        return rule.examples

    return copy_of


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_writes_the_table_and_the_versions(tmp_path, capsys):
    assert confirm.main(["mp402,MP302", "--json", str(tmp_path / "out.json")]) == 0
    report = json.loads((tmp_path / "out.json").read_text())
    assert (report["python"], report["torch"], report["gpu"]) == ("3.11.0", "2.0.0", None)
    results = {(row["code"], row["method"], row["device"], row["result"]) for row in report["rows"]}
    assert results == {
        *(("MP302", method, "cuda", "not run") for method in ("fork", "spawn", "forkserver")),
        *(("MP402", method, "cpu", "confirmed") for method in ("fork", "spawn", "forkserver")),
        ("MP402", "windows", "cpu", "simulated"),
    }
    assert capsys.readouterr().out.endswith("3 confirmed, 1 simulated, 7 not run, 0 failed\n")


def test_require_gpu_fails_without_one(capsys):
    assert confirm.main(["MP302", "--require-gpu"]) == 1
    assert "no CUDA device" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("need", "reason"), [("absent-package", "absent-package is not installed"), ("pytest<1", "needs pytest<1, not")]
)
def test_a_missing_package_is_not_run(copy_of, capsys, need, reason):
    replace_in(copy_of("MP103") / "expect.toml", "[main]", f'[main]\nneeds = ["{need}"]')
    assert confirm.main([]) == 0
    assert capsys.readouterr().out.count(f"not run    {reason}") == 3


@pytest.mark.parametrize(
    ("code", "file", "old", "new", "failures"),
    [
        pytest.param("MP103", "bad.py", "[Box(2, 3), Box(4, 5)]", "[]", 3, id="bad no longer fails"),
        pytest.param("MP103", "bad.py", "Box(2, 3)", "Box(2)", 3, id="bad fails in another way"),
        pytest.param("MP103", "good.py", "Box(2, 3)", "Box(2, 4)", 3, id="good prints something else"),
        pytest.param("MP102", "expect.toml", '["spawn", "forkserver"]', '["spawn"]', 1, id="undocumented method"),
        pytest.param("MP103", "expect.toml", "under =", 'outcome = "hang"\nunder =', 3, id="an error is no hang"),
        pytest.param("MP202", "bad.py", "= set()", '= {"a", "the"}', 2, id="silent fault is gone"),
    ],
)
def test_a_broken_example_fails(copy_of, capsys, code, file, old, new, failures):
    replace_in(copy_of(code) / file, old, new)
    assert confirm.main([]) == 1
    assert capsys.readouterr().out.count(" FAILED ") == failures


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("[main]", "[main", "expect.toml: Expected"),
        ("main", "other", "no table [main]"),
        ("fixable", "mendable", "mendable"),
        ('"fork",', '"thread",', "`under` is not a choice"),
        ("stderr = ", "# ", "tells it from success"),
        ("(pickle|get)", "(pickle", "unterminated subpattern"),
    ],
)
def test_a_wrong_description_is_explained(copy_of, capsys, old, new, complaint):
    replace_in(copy_of("MP103") / "expect.toml", old, new)
    assert confirm.main([]) == 2
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize("file", ["good.py", "expect.toml"])
def test_a_rule_without_examples_is_an_error(copy_of, capsys, file):
    (copy_of("MP103") / file).unlink()
    assert confirm.main([]) == 2
    assert file in capsys.readouterr().err


def test_an_unknown_code_is_an_error(capsys):
    assert confirm.main(["MP999"]) == 2
    assert "MP999" in capsys.readouterr().err


LEAVES_PROCESSES = """
import os, sys, time
pipe = open({fifo!r}, "w")
if os.fork() == 0:
    {escape}
    print("started", file=pipe, flush=True)
    time.sleep(100)
time.sleep({wait})
"""


@pytest.fixture
def fifo(tmp_path):
    """Reading it gives end-of-file only once every process that opened it has ended."""
    os.mkfifo(tmp_path / "fifo")
    descriptor = os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    yield str(tmp_path / "fifo"), descriptor
    os.close(descriptor)


@pytest.mark.parametrize(
    ("escape", "wait", "status"),
    [pytest.param("os.setsid()", 100, None, id="out of time"), pytest.param("pass", 1, 0, id="orphan")],
)
def test_no_process_outlives_its_program(tmp_path, fifo, escape, wait, status):
    path, descriptor = fifo
    (tmp_path / "program.py").write_text(LEAVES_PROCESSES.format(fifo=path, escape=escape, wait=wait))
    example = examples_of(rules()["MP103"])[0]
    assert (
        trial.run_program(tmp_path / "program.py", "fork", example, limit_s=3 if status is None else 60).status
        == status
    )
    assert os.read(descriptor, 100) == b"started\n"
    assert os.read(descriptor, 100) == b""


@pytest.fixture
def bare_checkout(tmp_path):
    """The command for a copy of the sources, in a Python that sees no installed package."""
    for folder in ("mplint", "checks"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    return [tmp_path / "bare" / "bin" / "python", "-E", "-m", "mplint", "confirm"]


def test_runs_from_a_bare_checkout(tmp_path, bare_checkout):
    done = subprocess.run([*bare_checkout, "MP103", "MP505"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("not run    torch is not installed") == 3
    assert done.stdout.endswith("3 confirmed, 0 simulated, 3 not run, 0 failed\n")


def test_ending_the_harness_ends_its_programs(tmp_path, bare_checkout, fifo):
    path, descriptor = fifo
    (tmp_path / "checks/examples/mp103/bad.py").write_text(LEAVES_PROCESSES.format(fifo=path, escape="pass", wait=100))
    with subprocess.Popen([*bare_checkout, "MP103", "-j1"], cwd=tmp_path, stdout=subprocess.DEVNULL) as harness:
        os.set_blocking(descriptor, True)
        while not os.read(descriptor, 100):
            assert harness.poll() is None
            time.sleep(0.05)
        harness.send_signal(signal.SIGTERM)
        assert harness.wait(60) == 130
    os.set_blocking(descriptor, False)
    assert os.read(descriptor, 100) == b""

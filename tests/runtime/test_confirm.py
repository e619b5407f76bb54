import dataclasses
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from run_support import make_environment, posix_only, windows_only, write

from mplint.base.catalogue import Rule, rules
from mplint.runtime import confirm, trial
from mplint.runtime.examples import Failure, examples_of

METHODS = multiprocessing.get_all_start_methods()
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


@posix_only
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
    assert capsys.readouterr().out.endswith("3 confirmed, 1 simulated, 11 not run, 0 failed\n")


@windows_only
@pytest.mark.windows
def test_on_windows_nothing_is_simulated(capsys):
    assert confirm.main(["MP402"]) == 0
    assert capsys.readouterr().out.endswith("1 confirmed, 0 simulated, 3 not run, 0 failed\n")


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
        pytest.param("MP103", "bad.py", "[Box(2, 3), Box(4, 5)]", "[]", METHODS, id="bad no longer fails"),
        pytest.param("MP103", "bad.py", "Box(2, 3)", "Box(2)", METHODS, id="bad fails in another way"),
        pytest.param("MP103", "good.py", "Box(2, 3)", "Box(2, 4)", METHODS, id="good prints something else"),
        pytest.param(
            "MP102", "expect.toml", '["spawn", "forkserver"]', '["forkserver"]', ["spawn"], id="undocumented method"
        ),
        pytest.param("MP103", "expect.toml", "under =", 'outcome = "hang"\nunder =', METHODS, id="an error is no hang"),
        pytest.param(
            "MP202", "bad.py", "= set()", '= {"a", "the"}', ["spawn", "forkserver"], id="silent fault is gone"
        ),
    ],
)
def test_a_broken_example_fails(copy_of, capsys, code, file, old, new, failures):
    replace_in(copy_of(code) / file, old, new)
    assert confirm.main([]) == 1
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert {row[2] for row in rows if "FAILED" in row} == {*failures} & {*METHODS}


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("[main]", "[main", "expect.toml: Expected"),
        ("main", "other", "no table [main]"),
        ("fixable", "mendable", "mendable"),
        ('"fork",', '"thread",', "`under` is not a choice"),
        ("stderr = ", "# ", "tells it from success"),
        ("fixable = true", "ranks = 2", "`ranks` needs torch"),
        ("fixable = true", "gpus = 'two'", "is no count"),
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


JOINS = """
import multiprocessing
def produce(queue):
    queue.put(bytes({size}))
if __name__ == "__main__":
    worker = multiprocessing.Process(target=produce, args=[queue := multiprocessing.Queue()])
    worker.start()
    worker.join()
    print(type(queue.get()).__name__)
"""


@pytest.mark.parametrize(
    ("size", "result"),
    [(10**6, "confirmed  bad hangs"), (1, "FAILED     bad.py should show hang,")],
    ids=["hangs", "ends"],
)
def test_a_hang_needs_no_symptom(copy_of, capsys, monkeypatch, size, result):
    if size == 1:  # this one ends, however busy the machine is
        monkeypatch.setattr(trial, "_HANG_S", 100)
    expect = """
        [main]
        methods = ["spawn"]
        prints = "bytes"
        fails = [{under = ["spawn"], outcome = "hang"}]
    """
    write(copy_of("MP103"), {"bad.py": JOINS.format(size=size), "good.py": JOINS.format(size=1), "expect.toml": expect})
    confirm.main([])
    assert result in capsys.readouterr().out


@posix_only
@pytest.mark.slow
def test_an_example_with_two_ranks(copy_of, capsys, monkeypatch):
    pytest.importorskip("torch")
    good = """
        import torch, torch.distributed as dist
        dist.init_process_group("nccl" if torch.cuda.device_count() > 1 else "gloo")
        total = torch.ones(1)
        dist.all_reduce(total)
        if dist.get_rank() == 0:
            print(dist.get_backend(), total.item())
        dist.destroy_process_group()
    """
    expect = """
        [main]
        needs = ["torch"]
        ranks = 2
        methods = ["fork"]
        prints = "gloo 2.0"
        fails = [{under = ["fork"], outcome = "silent", prints = "rank of 2\\nrank of 2"}]
        [nccl]
        programs = "main"
        device = "cuda"
        gpus = 2
        methods = ["fork"]
        prints = "nccl 2.0"
        fails = [{under = ["fork"], outcome = "hang"}]
    """
    bad = "import os\nos.write(1, f\"rank of {os.environ['WORLD_SIZE']}\\n\".encode())"
    write(copy_of("MP103"), {"bad.py": bad, "good.py": good, "expect.toml": expect})
    monkeypatch.setattr(trial, "inspect_machine", lambda: dataclasses.replace(NO_GPU, gpu="one card", gpus=1))
    assert confirm.main([]) == 0
    output = capsys.readouterr().out
    assert "not run    needs 2 CUDA devices" in output
    assert output.endswith("1 confirmed, 0 simulated, 1 not run, 0 failed\n")


LEAVES_PROCESSES = """
import os, sys, time
pipe = open({fifo!r}, "w")
has_started, tell = os.pipe()
if os.fork() == 0:
    {escape}
    print("started", file=pipe, flush=True)
    os.write(tell, b"!")
    time.sleep(100)
os.read(has_started, 1)
print("ready", flush=True)
time.sleep({wait})
"""


@pytest.fixture
def fifo(tmp_path):
    """Reading it gives end-of-file only once every process that opened it has ended."""
    os.mkfifo(tmp_path / "fifo")
    descriptor = os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    yield str(tmp_path / "fifo"), descriptor
    os.close(descriptor)


@posix_only
@pytest.mark.parametrize(
    ("escape", "wait", "status"),
    [pytest.param("os.setsid()", 100, None, id="out of time"), pytest.param("pass", 0, 0, id="orphan")],
)
def test_no_process_outlives_its_program(tmp_path, fifo, escape, wait, status):
    path, descriptor = fifo
    (tmp_path / "program.py").write_text(LEAVES_PROCESSES.format(fifo=path, escape=escape, wait=wait))
    example = examples_of(rules()["MP103"])[0]
    hang = Failure(["fork"], "hang", prints="ready")  # its time runs from then on, however busy the machine is
    run = trial.run_program(tmp_path / "program.py", "fork", example, 90, hang if status is None else None)
    assert run.status == status
    assert os.read(descriptor, 100) == b"started\n"
    assert os.read(descriptor, 100) == b""


@pytest.fixture
def bare_checkout(tmp_path):
    """The command for a copy of the sources, in a Python that sees no installed package."""
    for folder in ("mplint", "checks"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    return [make_environment(tmp_path / "bare"), "-E", "-m", "mplint", "confirm"]


def test_runs_from_a_bare_checkout(tmp_path, bare_checkout):
    done = subprocess.run([*bare_checkout, "MP103", "MP505"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("not run    torch is not installed") == 3
    assert done.stdout.endswith(f"{len(METHODS)} confirmed, 0 simulated, {6 - len(METHODS)} not run, 0 failed\n")


@posix_only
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

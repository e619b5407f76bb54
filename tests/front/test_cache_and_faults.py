import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mplint.base import writing
from mplint.driver import analysis, cache
from mplint.frontends.cli import main

BOTH = ["lib/tasks.py:2:9 MP101", "quick.py:5:24 MP102"]
LOADER = "from torch.utils.data import DataLoader\n\ndef load(rows):\n    return DataLoader(rows, num_workers=2)\n"


def entries():
    return sorted(cache.open_store().folder.iterdir())


def test_a_warm_run_says_the_same_and_loads_no_engine(sample, python):
    code = "import sys, mplint.cli; mplint.cli.main(['--output-format=json']); print(*sys.modules, file=sys.stderr)"
    cold, warm = python("-c", code), python("-c", code)
    heavy = {"libcst", "mplint.driver.analysis", "mplint.fixes"}
    assert heavy <= set(cold.err.split())
    assert not {*heavy, "yaml", "torch", "pickle"} & set(warm.err.split())
    assert warm.out == cold.out
    assert '"edits"' in warm.out


def test_a_plain_run_imports_no_other_format_or_command(write, python):
    write({"a.py": "x = 1\n"})
    code = "import sys, mplint.cli; mplint.cli.main(['a.py']); print(*sys.modules, file=sys.stderr)"
    _, warm = python("-c", code), python("-c", code)
    assert warm.out.startswith("All checks passed!")
    assert not {"difflib", "mplint.report.explain", "mplint.report.github", "mplint.report.json"} & {*warm.err.split()}


def test_an_edit_that_keeps_size_and_time_is_seen(sample, found):
    assert found() == BOTH
    path = Path("main.py")
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"make_scaler(3)", b"abs           "))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert found() == BOTH[1:]


@pytest.mark.parametrize(
    "change",
    [
        {"run.bat": "python a.py"},
        {"setup.cfg": "[mplint]\nplatforms = windows"},
        {"a-1.dist-info/METADATA": "Classifier: Operating System :: Microsoft :: Windows"},
    ],
)
def test_every_kind_of_input_counts(write, found, change):
    write({"a.py": LOADER})
    assert found() == []
    write(change)
    assert found() == ["a.py:4:41 MP401"]


def test_no_cache_writes_nothing_and_the_tree_stays_clean(sample, cli, tmp_path):
    before = sorted(sample.rglob("*"))
    cli("--no-cache")
    assert not (tmp_path / "cache").exists()
    cli()
    assert entries()
    assert sorted(sample.rglob("*")) == before


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data, other: b"", id="emptied"),
        pytest.param(lambda data, other: data[: len(data) // 2], id="cut"),
        pytest.param(lambda data, other: data.replace(b"MP101", b"MP103").replace(b"scale", b"scalf"), id="altered"),
        pytest.param(lambda data, other: other, id="swapped"),
    ],
)
def test_a_damaged_cache_changes_nothing(sample, cli, damage):
    expected = cli()
    contents = [path.read_bytes() for path in entries()]
    for index, path in enumerate(entries()):
        path.write_bytes(damage(contents[index], contents[index - 1]))
    assert cli() == expected


def test_a_cache_that_cannot_be_written_changes_nothing(sample, found, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    assert found() == found() == BOTH


def test_another_build_has_another_store(monkeypatch):
    cache.open_store().put("key", b"value")
    assert cache.open_store().get("key") == b"value"
    monkeypatch.setattr(cache, "_build_digest", lambda: "0" * 16)
    assert cache.open_store().get("key") is None


def test_only_our_own_old_entries_are_pruned(tmp_path):
    store = cache.open_store()
    store.put("old", b"1")
    (tmp_path / "cache" / "other").mkdir()
    theirs = tmp_path / "cache" / "other" / "notes"
    theirs.touch()
    for path in (*entries(), theirs):
        os.utime(path, (0, 0))
    store.put("new", b"2")
    store.prune()
    assert (store.get("old"), store.get("new"), theirs.exists()) == (None, b"2", True)


def test_a_full_disk_loses_no_baseline_and_spoils_no_run(sample, cli, found, write, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    cli("--write-baseline")
    before = {path: path.read_bytes() for path in sample.glob("*.json")}
    write({"quick.py": ""})
    monkeypatch.setattr(writing.os, "replace", full)
    assert found() == BOTH[:1]
    run = cli("--write-baseline")
    assert run.status == 2
    assert "No space left on device" in run.err
    assert {path: path.read_bytes() for path in sample.glob("*.json")} == before
    assert not list(sample.glob(".*"))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_under_standard_output_is_an_error(sample):
    with open("/dev/full", "w") as full:
        done = subprocess.run([sys.executable, "-m", "mplint"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "mplint: error: cannot write to standard output: No space left on device\n",
    )


def test_runs_at_once_agree(sample):
    runs = [subprocess.Popen([sys.executable, "-m", "mplint"], stdout=subprocess.PIPE) for _ in range(3)]
    (output,) = {run.communicate()[0] for run in runs}
    assert b"Found 2 problems" in output


def test_an_internal_error_names_the_file_and_is_not_cached(sample, cli, found, monkeypatch):
    def fail(*_, **__):
        error = RuntimeError()
        error.path = sample / "main.py"
        raise error from KeyError("x")

    with monkeypatch.context() as patch:
        patch.setattr(analysis.Analyser, "examine", fail)
        run = cli("--exit-zero")
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert f"mplint failed on {sample / 'main.py'} (KeyError: 'x')" in run.err
    assert "please report it" in run.err
    assert found() == BOTH


def test_ctrl_c_ends_quietly(sample, cli, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(analysis.Analyser, "examine", interrupt)
    assert cli() == (130, "", "")


INTERRUPTED_WHILE_PARSING = """
import sys, threading, libcst
from mplint.driver import analysis
from mplint.frontends import cli

def examine(*_, **__):
    def parse():
        while True:
            libcst.parse_module("x = [1, 2]\\n" * 50)
            parsing.set()

    parsing = threading.Event()
    threading.Thread(target=parse, daemon=True).start()
    parsing.wait()
    raise KeyboardInterrupt

analysis.Analyser.examine = examine
sys.exit(cli.main())
"""


def test_ctrl_c_while_a_thread_is_in_the_parser(sample, python):
    assert python("-c", INTERRUPTED_WHILE_PARSING) == (130, "", "")


def test_no_room_for_the_stack_is_not_called_a_bug(tmp_path, monkeypatch, capsys):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    (tmp_path / "a.py").write_text("import multiprocessing\n")
    monkeypatch.setattr("threading.Thread.start", refuse)
    assert main(["--no-cache", str(tmp_path)]) == 2
    assert "ran out of memory" in capsys.readouterr().err

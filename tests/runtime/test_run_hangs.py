"""`mplint run` says where a program stands when it is timed out or interrupted."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest
from run_support import FORK, FORKSERVER, RUN, STOPPED, diagnosis, posix_only, windows_only, write

from mplint.runtime.hangs import verdict_on
from mplint.runtime.standing import Standing, State

#: No test knows how long its program needs to reach the hang, so it tries again with more time.
PATIENCE_S = (1.5, 5, 15, 45)
JOINS_FIRST = """
import multiprocessing
def produce(queue):
    queue.put(bytes(1_000_000))
if __name__ == "__main__":
    queue = multiprocessing.Queue()
    worker = multiprocessing.Process(target=produce, args=[queue])
    worker.start()
    print("ready", flush=True)
    worker.join()
    queue.get()
"""
PICTURE = """\
  main.py: waits for a process to end
    at main.py:9  worker.join()
  Process-1: waits for what it has sent to be read
    started at main.py:7  worker.start()
  main.py joins Process-1 before it has read what was sent to it (MP507)
"""


def without_pids(text):
    return re.sub(r" \(pid \d+\)", "", text)


def timed_out(run, files, sign, *arguments):
    for seconds in PATIENCE_S:
        done = run(files, "--timeout", str(seconds), *(arguments or ["main.py"]))
        assert done.returncode == 124, done.stderr
        if sign in (text := without_pids(diagnosis(done))):
            return text
    raise AssertionError(text)


def signalled(folder, send, sign, *arguments, lines=1, launcher=(), **options):
    """Calls `send` once the program has printed its lines. Returns the status and the diagnosis."""
    if os.name == "posix":
        # A test run in the background inherits an ignored SIGINT.
        options |= {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    for seconds in PATIENCE_S:
        with subprocess.Popen([*launcher, *RUN, *arguments], cwd=folder, text=True, **streams, **options) as process:
            for _ in range(lines):
                assert process.stdout.readline(), process.stderr.read()
            time.sleep(seconds)
            send(process)
            text = without_pids(process.communicate(timeout=240)[1])
        if sign in text:
            return process.returncode, text[text.index("mplint run:") :]
    raise AssertionError(text)


@pytest.mark.parametrize("method", [pytest.param("spawn", marks=pytest.mark.windows), FORK, FORKSERVER])
def test_a_time_out_names_a_join_before_the_queue_is_drained(run, method):
    text = timed_out(run, JOINS_FIRST, PICTURE, "--start-method", method, "main.py")
    assert text.endswith(f"{STOPPED}\n")


@pytest.mark.parametrize("queue", ["SimpleQueue()", "Queue(1)"])
def test_a_put_that_waits_for_room(run, queue):
    program = JOINS_FIRST.replace("Queue()", queue).replace("1_000_000))", "1_000_000)); queue.put(None)")
    assert "    at main.py:3  " in timed_out(run, program, "(MP507)")


def test_a_queue_that_a_thread_may_yet_read_is_not_blamed(run):
    reader = "import threading, time\n    threading.Thread(target=lambda: time.sleep(999)).start()"
    program = JOINS_FIRST.replace('print("ready", flush=True)', reader)
    text = timed_out(run, program, "waits for what it has sent to be read")
    assert "a thread at main.py:9" in text
    assert "MP507" not in text


def test_any_other_hang_gets_places_and_no_rule(run):
    files = {
        "main.py": """
            import multiprocessing, données
            if __name__ == "__main__":
                with multiprocessing.Pool(2) as pool:
                    pool.map(données.load, [1, 2], chunksize=1)
        """,
        "données.py": """
            import threading
            def lock():
                threading.Event().wait()
            def load(number):
                lock()
        """,
    }
    workers = "\n    at données.py:3  threading.Event().wait()\n      called from données.py:5  lock()\n"
    text = timed_out(run, files, f"SpawnPoolWorker-1 and SpawnPoolWorker-2{workers}")
    assert "  main.py: waits for a queue, a pipe or a pool\n    at main.py:4  pool.map(" in text
    assert "MP" not in text


@posix_only
@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        pytest.param(os.killpg, signal.SIGINT, -signal.SIGINT, id="Ctrl-C"),
        pytest.param(os.kill, signal.SIGINT, -signal.SIGINT, id="an interrupt that leaves the deadlock in place"),
        pytest.param(os.killpg, signal.SIGTERM, 128 + signal.SIGTERM, id="timeout(1)"),
        pytest.param(os.kill, signal.SIGTERM, 128 + signal.SIGTERM, id="kill"),
    ]
    if os.name == "posix"
    else [(None, None, None)],
)
def test_a_signal_shows_where_the_processes_stood(tmp_path, send, number, status):
    write(tmp_path, JOINS_FIRST)
    assert signalled(tmp_path, lambda process: send(process.pid, number), PICTURE, "main.py")[0] == status


PRESSES_CTRL_C = """
import ctypes, os, signal, subprocess, sys
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
signal.signal(signal.SIGINT, lambda *_: None)
process = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=1, stderr=2)
sys.stdin.read()
os.kill(0, signal.CTRL_C_EVENT)
process.wait()
"""


@windows_only
@pytest.mark.windows
def test_ctrl_c_at_a_windows_console(tmp_path):
    write(tmp_path, JOINS_FIRST)
    options = {"launcher": [sys.executable, "-c", PRESSES_CTRL_C], "creationflags": subprocess.CREATE_NO_WINDOW}
    assert "when it was interrupted" in signalled(tmp_path, lambda process: None, PICTURE, "main.py", **options)[1]


def test_asyncio_still_finds_the_default_handler(run):
    program = """
        import asyncio, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        async def main():
            try:
                signal.raise_signal(signal.SIGINT)
                await asyncio.sleep(999)
            except asyncio.CancelledError:
                print("cancelled")
        asyncio.run(main())
    """
    assert run(program).stdout == "cancelled\n"


RANKS = """
import os, time
import torch
import torch.distributed as dist
def log(loss):
    dist.all_reduce(loss)
dist.init_process_group("gloo")
os.write(1, b"ready\\n")  # in one piece, or the ranks' lines run together
if dist.get_rank() == 0:
    log(torch.ones(1))
{}
"""
TORCHRUN = ["torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node", "2", "main.py"]
RANK_0 = "    at main.py:5  dist.all_reduce(loss)\n      called from main.py:9  log(torch.ones(1))\n"


@posix_only
@pytest.mark.parametrize(
    ("last_line", "number", "rank_1", "verdict"),
    [
        ("dist.barrier()", signal.SIGINT, "rank 1: waits in `barrier`", "and not by rank 1 (MP602)"),
        pytest.param(
            "time.sleep(999)",
            signal.SIGTERM,
            "rank 1",
            "and not yet by rank 1; if that never happens, it is MP602",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["in another collective", "perhaps only slow"],
)
def test_a_collective_on_one_rank(tmp_path, last_line, number, rank_1, verdict):
    pytest.importorskip("torch")
    write(tmp_path, RANKS.format(last_line))
    picture = f"  rank 0: waits in `all_reduce`\n{RANK_0}  {rank_1}\n    at main.py:10  {last_line}\n"
    _, text = signalled(tmp_path, lambda process: process.send_signal(number), picture, *TORCHRUN, lines=2)
    assert f"  `all_reduce` is reached by rank 0, {verdict}\n" in text


@posix_only
@pytest.mark.slow
def test_a_collective_that_fails_because_a_rank_has_finished(run):
    pytest.importorskip("torch")
    text = without_pids(diagnosis(run(RANKS.format(""), *TORCHRUN)))
    assert f"  rank 0: got no answer in `all_reduce`\n{RANK_0}  rank 1: has finished\n" in text
    assert "(MP602)" in text


@pytest.mark.parametrize(
    "states",
    [
        pytest.param([("COLLECTIVE", "barrier"), ("COLLECTIVE", "barrier")], id="all have arrived"),
        pytest.param([("GAVE_UP", "barrier"), ("FAILED", "")], id="a rank has crashed"),
        pytest.param([("MOVING", "barrier"), ("FINISHED", "")], id="none waits"),
    ],
)
def test_ranks_that_are_not_at_fault_get_no_rule(states):
    ranks = [
        Standing(f"rank {rank}", 10 + rank, State[state], rank=rank, collective=collective)
        for rank, (state, collective) in enumerate(states)
    ]
    assert verdict_on(ranks) is None

"""Runs an example's programs under one start method, with nothing but Python's own behaviour, and judges them."""

from __future__ import annotations

import contextlib
import json
import multiprocessing
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from .examples import Example, Failure
from .processes import end_tree, hooked_environment
from .startup import WINDOWS

TIME_LIMIT_S = 120.0
#: A program that has shown its documented symptom and is still running after this long has hung.
_HANG_S = 3.0
_POLL_S = 0.1
_ASK_TORCH = """
import json, torch
gpu = torch.cuda.get_device_name(0) if torch.cuda.is_available() else None
print(json.dumps({"cuda": torch.version.cuda, "gpu": gpu, "torch": torch.__version__}))
"""
#: Set to end every running program, as on Ctrl-C.
cancelled = threading.Event()


@dataclass(frozen=True)
class Machine:
    python: str
    platform: str
    torch: str | None = None
    cuda: str | None = None
    gpu: str | None = None


@dataclass(frozen=True)
class Row:
    code: str
    example: str
    method: str
    device: str
    #: "confirmed", "simulated", "not run" or "FAILED".
    result: str
    detail: str


@dataclass(frozen=True)
class Run:
    #: None if the program had to be killed.
    status: int | None
    stdout: str
    stderr: str

    @property
    def outcome(self) -> str:
        return "hang" if self.status is None else "error" if self.status else "silent"

    def __str__(self) -> str:
        ending = "did not end" if self.status is None else f"exited with {self.status}"
        last_error = self.stderr.strip().splitlines()[-1:] if self.status != 0 else []
        return ", ".join([ending, f"printed {self.stdout.strip()[:600]!r}", *last_error])


def inspect_machine() -> Machine:
    """torch is asked in another process: this one must stay free of it, and of CUDA."""
    found = {}
    if _version_of("torch"):
        with contextlib.suppress(subprocess.SubprocessError, ValueError, IndexError):
            command = [sys.executable, "-c", _ASK_TORCH]
            answer = subprocess.run(command, capture_output=True, check=True, timeout=TIME_LIMIT_S)
            found = json.loads(answer.stdout.splitlines()[-1])
    return Machine(platform.python_version(), f"{platform.system()} {platform.machine()}", **found)


def _version_of(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def reason_not_to_run(example: Example, method: str, machine: Machine) -> str | None:
    for need in example.needs:
        name, _, below = need.partition("<")
        if (version := _version_of(name)) is None:
            return f"{name} is not installed"
        if below and int(version.partition(".")[0]) >= int(below):
            return f"needs {need}, not {version}"
    if example.device == "cuda" and not machine.gpu:
        return "no CUDA device"
    if method != WINDOWS and method not in multiprocessing.get_all_start_methods():
        return f"this platform has no {method}"
    if example.open_files and sys.platform != "linux":
        return "torch shares tensors by file descriptor only on Linux"
    return None


def try_example(example: Example, method: str, machine: Machine, limit_s: float = TIME_LIMIT_S) -> Row:
    def row(result: str, detail: str) -> Row:
        return Row(example.code, example.name, method, example.device, result, detail)

    if reason := reason_not_to_run(example, method, machine):
        return row("not run", reason)
    failure = example.failure_under(method)
    if failure:
        run = run_program(example.bad, method, example, limit_s, failure)
        if run.outcome not in failure.outcome.split(" or ") or not failure.shows_in(run.stdout, run.stderr):
            return row("FAILED", f"{example.bad.name} should show {_symptom(failure)}, but {run}")
        detail = {"hang": "bad hangs", "error": "bad fails", "silent": "bad goes wrong silently"}[run.outcome]
    elif complaint := check_works(example.bad, method, example, limit_s):
        return row("FAILED", complaint)
    else:
        detail = "bad works"
    if complaint := check_works(example.good, method, example, limit_s):
        return row("FAILED", complaint)
    return row("simulated" if method == WINDOWS and sys.platform != "win32" else "confirmed", f"{detail}, good works")


def _symptom(failure: Failure) -> str:
    output = [] if failure.prints is None else [f"output {failure.prints.strip()!r}"]
    return f"{failure.outcome} with " + " and ".join([*(f"/{pattern}/" for pattern in failure.stderr), *output])


def check_works(program: Path, method: str, example: Example, limit_s: float = TIME_LIMIT_S) -> str | None:
    """What keeps `program` from being a cure of `example` under `method`, if anything does."""
    run = run_program(program, method, example, limit_s)
    if run.status != 0 or run.stdout.strip() != example.prints.strip():
        return f"{program.name} should print {example.prints.strip()!r}, but {run}"
    failure = example.failure_under(method)
    if failure and failure.shows_in(run.stdout, run.stderr):
        return f"{program.name} still shows {_symptom(failure)}"
    return None


def run_program(program: Path, method: str, example: Example, limit_s: float, failure: Failure | None = None) -> Run:
    with tempfile.TemporaryDirectory(prefix="mplint-confirm-", ignore_cleanup_errors=True) as scratch:
        hook, work = Path(scratch, "hook"), Path(scratch, "work")
        hook.mkdir()
        work.mkdir()
        shutil.copyfile(program, work / program.name)
        environment = hooked_environment(hook, method, diagnose=False, open_files=example.open_files)
        environment |= {"OMP_NUM_THREADS": "1", "PYTHONUTF8": "1", "PYTHON_COLORS": "0"}
        # Files, not pipes: a worker that outlives the program would keep a pipe open.
        logs = Path(scratch, "stdout"), Path(scratch, "stderr")

        def read_logs() -> list[str]:
            return [log.read_text(encoding="utf-8", errors="replace") for log in logs]

        with logs[0].open("ab") as stdout, logs[1].open("ab") as stderr:
            process = subprocess.Popen(
                [sys.executable, program.name],
                cwd=work,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        try:
            deadline = time.monotonic() + limit_s
            while process.returncode is None and time.monotonic() < deadline and not cancelled.is_set():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_S)
                if failure and "hang" in failure.outcome and failure.shows_in(*read_logs()):
                    deadline = min(deadline, time.monotonic() + _HANG_S)
            status = process.returncode
        finally:
            end_tree(process, own_group=True)
        return Run(status, *read_logs())

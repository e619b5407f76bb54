"""Runs an example's programs under one start method, with nothing but Python's own behaviour, and judges them."""

from __future__ import annotations

import contextlib
import ctypes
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

from . import processes
from .examples import Example, Failure
from .hook import hooked_environment
from .protocol import WINDOWS
from .startup import Options

TIME_LIMIT_S = 120.0
#: A program that has shown its documented symptom and is still running after this long has hung.
_HANG_S = 3.0
_POLL_S = 0.1
_ASK_TORCH = """
import json, torch
gpu = torch.cuda.get_device_name(0) if torch.cuda.is_available() else None
gpus = torch.cuda.device_count()
print(json.dumps({"cuda": torch.version.cuda, "gpu": gpu, "gpus": gpus, "torch": torch.__version__}))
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
    gpus: int = 0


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
    seconds: float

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
    return Machine(platform.python_version(), f"{_system()} {platform.machine()}", **found)


def _system() -> str:
    if sys.platform == "win32":
        import ctypes

        if wine_version := getattr(ctypes.CDLL("ntdll"), "wine_get_version", None):
            wine_version.restype = ctypes.c_char_p
            return f"Wine {wine_version().decode()}"
    return platform.system()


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
    if example.device == "cuda" and example.gpus > max(machine.gpus, 1):
        return f"needs {example.gpus} CUDA devices"
    if method != WINDOWS and method not in multiprocessing.get_all_start_methods():
        return f"this platform has no {method}"
    if sys.platform == "win32" and method == "spawn" and WINDOWS in example.methods:
        return f"on Windows this is the row `{WINDOWS}`"
    if example.open_files and sys.platform != "linux":
        return "torch shares tensors by file descriptor only on Linux"
    if example.ranks and sys.platform == "win32" and hasattr(ctypes.cdll.ntdll, "wine_get_version"):
        return "torchrun crashes Wine"
    return None


def try_example(example: Example, method: str, machine: Machine, limit_s: float = TIME_LIMIT_S) -> Row:
    def row(result: str, detail: str) -> Row:
        return Row(example.code, example.name, method, example.device, result, detail)

    if reason := reason_not_to_run(example, method, machine):
        return row("not run", reason)
    good = run_program(example.good, method, example, limit_s)
    if complaint := _complaint(example.good, good, method, example):
        return row("FAILED", complaint)
    if failure := example.failure_under(method):
        # With no symptom to count from, the good program tells how long this machine needs.
        bad_limit_s = min(limit_s, 2 * good.seconds + _HANG_S) if failure.is_mute else limit_s
        run = run_program(example.bad, method, example, bad_limit_s, failure)
        has_symptom = failure.is_mute or failure.shows_in(run.stdout, run.stderr)
        if run.outcome not in failure.outcome.split(" or ") or not has_symptom:
            return row("FAILED", f"{example.bad.name} should show {_symptom(failure)}, but {run}")
        detail = {"hang": "bad hangs", "error": "bad fails", "silent": "bad goes wrong silently"}[run.outcome]
    elif complaint := check_works(example.bad, method, example, limit_s):
        return row("FAILED", complaint)
    else:
        detail = "bad works"
    return row("simulated" if method == WINDOWS and sys.platform != "win32" else "confirmed", f"{detail}, good works")


def _symptom(failure: Failure) -> str:
    output = [] if failure.prints is None else [f"output {failure.prints.strip()!r}"]
    signs = " and ".join([*(f"/{pattern}/" for pattern in failure.stderr), *output])
    return f"{failure.outcome} with {signs}" if signs else failure.outcome


def check_works(program: Path, method: str, example: Example, limit_s: float = TIME_LIMIT_S) -> str | None:
    """What keeps `program` from being a cure of `example` under `method`, if anything does."""
    return _complaint(program, run_program(program, method, example, limit_s), method, example)


def _complaint(program: Path, run: Run, method: str, example: Example) -> str | None:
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
        environment = hooked_environment(hook, Options(method, open_files=example.open_files)) | _variables(example)
        # Files, not pipes: a worker that outlives the program would keep a pipe open.
        logs = Path(scratch, "stdout"), Path(scratch, "stderr")

        def read_logs() -> list[str]:
            return [log.read_text(encoding="utf-8", errors="replace") for log in logs]

        with logs[0].open("ab") as stdout, logs[1].open("ab") as stderr:
            process, family = processes.start(
                [sys.executable, *_launcher(example), program.name],
                environment,
                cwd=work,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        began = time.monotonic()
        try:
            deadline = began + limit_s
            while process.returncode is None and time.monotonic() < deadline and not cancelled.is_set():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_S)
                if failure and "hang" in failure.outcome and failure.shows_in(*read_logs()):
                    deadline = min(deadline, time.monotonic() + _HANG_S)
            status, seconds = process.returncode, time.monotonic() - began
        finally:
            family.end()
            family.release()
            process.wait()
        printed, complained = read_logs()
        return Run(status, printed, complained, seconds)


def _launcher(example: Example) -> list[str]:
    if not example.ranks:
        return []
    return [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        f"--nproc-per-node={example.ranks}",
    ]


def _variables(example: Example) -> dict[str, str]:
    found = {"OMP_NUM_THREADS": "1", "PYTHONUTF8": "1", "PYTHON_COLORS": "0"}
    if example.device == "cpu":
        found["CUDA_VISIBLE_DEVICES"] = "-1"  # a program that picks its backend by the GPUs it sees picks gloo
    if sys.platform != "win32":
        # Otherwise the ranks listen on whatever address the host's name has.
        found |= dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), "lo" if sys.platform == "linux" else "lo0")
    return found

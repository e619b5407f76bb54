"""Starts a Python program with our start-up hook, and ends it with all its descendants."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

# The hook loads this package by its path and under a private name: the program's Python need not have mplint,
# and the program may have a copy of its own. Any other Python that the program starts runs this file too.
_SITECUSTOMIZE = """\
import sys
if sys.version_info >= (3, 11):
    package = sys.modules["_mplint_runtime"] = type(sys)("_mplint_runtime")
    package.__path__ = [{package!a}]
    from _mplint_runtime.startup import install
    install({folder!a}, {method!a}, diagnose={diagnose!a}, open_files={open_files!a})
"""
#: These remove semaphores and shared memory once their clients are gone, and then exit.
_JANITORS = ("resource_tracker", "torch_shm_manager")
_JANITOR_GRACE_S = 2.0


def hooked_environment(folder: Path, method: str, *, diagnose: bool, open_files: int = 0) -> dict[str, str]:
    """Write the hook into the empty `folder`; every Python started in the returned environment runs it."""
    text = _SITECUSTOMIZE.format(
        package=str(Path(__file__).resolve().parent),
        folder=str(folder),
        method=method,
        diagnose=diagnose,
        open_files=open_files,
    )
    (folder / "sitecustomize.py").write_text(text, encoding="ascii")
    search_path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": search_path}


def end_tree(process: subprocess.Popen[bytes], *, own_group: bool = False) -> None:
    """Kill `process` and its descendants. If it leads a process group, orphans in that group go too."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        tree = _freeze(process.pid if process.poll() is None else None, process.pid if own_group else None)
        janitors = {pid for pid in tree if pid != process.pid and _is_janitor(pid)}
        for pid in tree:
            _send(pid, signal.SIGCONT if pid in janitors else signal.SIGKILL)
        deadline = time.monotonic() + _JANITOR_GRACE_S
        while (left := tree & _process_table().keys()) and time.monotonic() < deadline:
            time.sleep(0.02)
        for pid in left:
            _send(pid, signal.SIGKILL)
    process.wait()


def _freeze(root: int | None, group: int | None) -> set[int]:
    """Stop the tree until it has no new member: a running Pool replaces each worker that is killed."""
    frozen: set[int] = set()
    while found := {
        pid
        for pid, (parent, its_group) in _process_table().items()
        if pid not in frozen and (pid == root or parent in frozen or its_group == group)
    }:
        for pid in found:
            _send(pid, signal.SIGSTOP)
        frozen |= found
    return frozen


def _send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def _process_table() -> dict[int, tuple[int, int]]:
    """The parent and the group of every process that has not ended."""
    rows = []
    if sys.platform == "linux":
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                rows.append([pid.encode(), *Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()[:3]])
    else:
        rows = [line.split() for line in _ps("-A", "-o", "pid=", "-o", "state=", "-o", "ppid=", "-o", "pgid=")]
    return {int(row[0]): (int(row[2]), int(row[3])) for row in rows if len(row) == 4 and not row[1].startswith(b"Z")}


def _is_janitor(pid: int) -> bool:
    try:
        if sys.platform == "linux":
            command = Path(f"/proc/{pid}/cmdline").read_bytes()
        else:
            command = b"".join(_ps("-ww", "-o", "command=", "-p", str(pid)))
    except OSError:
        return False
    return any(name.encode() in command for name in _JANITORS)


def _ps(*options: str) -> list[bytes]:
    return subprocess.run(["ps", *options], capture_output=True, check=False).stdout.splitlines()

"""Windows' job objects. A process stays in its job even after its parent has gone."""

from __future__ import annotations

import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

CREATE_SUSPENDED = 0x4
_PROCESS_ACCESS = 0x0001 | 0x0100 | 0x0800  # terminate, set a quota, resume
_KILL_ON_JOB_CLOSE = 0x2000
_PROCESS_LIST, _EXTENDED_LIMITS = 3, 9
_MAX_LISTED = 8192

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are used."""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory_limits", ctypes.c_size_t * 4),
    )


class _Processes(ctypes.Structure):
    """JOBOBJECT_BASIC_PROCESS_ID_LIST."""

    _fields_ = (("assigned", wintypes.DWORD), ("listed", wintypes.DWORD), ("pids", ctypes.c_size_t * _MAX_LISTED))


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class Job:
    def __init__(self) -> None:
        self._handle = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))

    def add(self, pid: int, *, resume: bool = False) -> None:
        """Its later descendants belong to the job too."""
        process = wintypes.HANDLE(_checked(_kernel.OpenProcess(_PROCESS_ACCESS, False, pid)))
        try:
            _checked(_kernel.AssignProcessToJobObject(self._handle, process))
            if resume:
                ctypes.WinDLL("ntdll").NtResumeProcess(process)
        finally:
            _kernel.CloseHandle(process)

    def members(self) -> set[int]:
        found = _Processes()
        size = ctypes.sizeof(found)
        _checked(_kernel.QueryInformationJobObject(self._handle, _PROCESS_LIST, ctypes.byref(found), size, None))
        return set(found.pids[: found.listed])

    def end_with_us(self, wanted: bool) -> None:
        """Whether its members are killed when this process ends, in whatever way."""
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE if wanted else 0)
        size = ctypes.sizeof(limits)
        _checked(_kernel.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, ctypes.byref(limits), size))

    def terminate(self) -> None:
        _checked(_kernel.TerminateJobObject(self._handle, 1))

    def close(self) -> None:
        _kernel.CloseHandle(self._handle)

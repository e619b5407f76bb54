"""Standard output and error: any encoding, closed pipes, colour and progress."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

from mplint.base.settings import SettingsError
from mplint.base.writing import write_atomically
from mplint.report.model import defused, printable

PROGRESS_DELAY = 1.0


def emit(output: str | bytes, file: str | None = None) -> None:
    """Write a command's output to standard output, or to a file."""
    try:
        if file is None:
            _write(sys.stdout, output)
            return
        path = Path(os.path.realpath(file))
        data = output.encode(errors="backslashreplace") if isinstance(output, str) else output
        if os.path.exists(file) and (not path.is_file() or file.startswith("/dev/")):
            Path(file).write_bytes(data)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, data)
    except OSError as error:
        # A reader such as `head` may have seen enough. Windows calls its closed pipe an invalid argument.
        is_closed = error.errno == errno.EPIPE or (os.name == "nt" and error.errno == errno.EINVAL and file is None)
        if not is_closed:
            raise SettingsError(f"cannot write to {file or 'standard output'}: {error.strerror}") from None


def note(text: str) -> None:
    """Write to standard error. There is nowhere to report a failure of that."""
    with contextlib.suppress(OSError):
        _write(sys.stderr, for_logs(text))


def complain(kind: str, message: str) -> None:
    note(f"mplint: {kind}: {printable(message)}\n")


def has_input(patience_s: float) -> bool:
    """Whether standard input can be read soon. A pipe that a script merely inherits may stay open and empty."""
    import select

    with contextlib.suppress(OSError):  # Windows cannot wait on a pipe.
        return bool(select.select([sys.stdin], [], [], patience_s)[0])
    return True


def for_logs(text: str) -> str:
    return defused(text) if os.environ.get("GITHUB_ACTIONS") else text


def wants_colour(choice: str) -> bool:
    if choice != "auto":
        return choice == "always"
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (is_terminal(sys.stdout) and _understands_escapes())


@contextlib.contextmanager
def progress() -> Iterator[Callable[[str], None] | None]:
    """A function to tell the present step to. On a terminal it shows once the run has lasted a second."""
    # Some CI runners give a terminal, and miss an annotation that follows the progress line.
    if not is_terminal(sys.stderr) or os.environ.get("CI"):
        yield None
        return
    import threading

    steps = ["reading the project"]
    done = threading.Event()

    def show() -> None:
        started, width = time.monotonic(), 0
        done.wait(PROGRESS_DELAY)
        # The raw descriptor, since a worker that is forked meanwhile must not inherit a held lock.
        with contextlib.suppress(OSError):
            while not done.is_set():
                line = f"mplint: {printable(steps[-1])[:55]} ({time.monotonic() - started:.0f} s)"
                width = max(width, len(line))
                os.write(sys.stderr.fileno(), f"\r{line:{width}}".encode("ascii", "replace"))
                done.wait(0.2)
            if width:
                os.write(sys.stderr.fileno(), b"\r" + b" " * width + b"\r")

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield steps.append
    finally:
        done.set()
        thread.join()


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def _understands_escapes() -> bool:
    """The old Windows console does not, and sets none of these."""
    return sys.platform != "win32" or any(name in os.environ for name in ("WT_SESSION", "TERM", "TERM_PROGRAM"))


def _write(stream: TextIO | None, output: str | bytes) -> None:
    if stream is None:
        return
    try:
        if isinstance(output, bytes):
            stream.buffer.write(output)
        else:
            encoding = stream.encoding or "utf-8"
            stream.write(output.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError:
        # Otherwise the interpreter tries again at exit, and prints a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise

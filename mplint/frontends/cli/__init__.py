"""The command line."""

from __future__ import annotations

import gc
import importlib
import os
import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 when clean, 1 for findings and 2 for an error."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if arguments[:1] in (["run"], ["confirm"]):
        # These run the user's code, in an environment that may hold none of the checker's dependencies.
        status: int = importlib.import_module(f"mplint.runtime.{arguments[0]}").main(arguments[1:])
        return status
    try:
        from mplint.frontends.cli.commands import run_command

        return run_command(arguments)
    except KeyboardInterrupt:
        if argv is None:
            # The analysis thread may be inside the native parser, which aborts if the interpreter shuts down under it.
            os._exit(130)
        return 130
    finally:
        if argv is None:
            gc.freeze()  # the process is about to end, and to free an analysis piece by piece takes seconds

"""Makes every Python that a program starts run `startup` first."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from .protocol import JOURNALS
from .startup import Options

# The hook loads this package by its path and under a private name: the program's Python need not have mplint,
# and the program may have a copy of its own.
_SITECUSTOMIZE = """\
import sys
if sys.version_info >= (3, 11):
    package = sys.modules["_mplint_runtime"] = type(sys)("_mplint_runtime")
    package.__path__ = [{package!a}]
    from _mplint_runtime.startup import Options, run_as_sitecustomize
    run_as_sitecustomize({folder!a}, Options(**{options!a}))
"""


def hooked_environment(folder: Path, options: Options, variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Write the hook into the empty `folder`; every Python started in the returned environment runs it."""
    package = str(Path(__file__).resolve().parent)
    text = _SITECUSTOMIZE.format(package=package, folder=str(folder), options=vars(options))
    (folder / "sitecustomize.py").write_text(text, encoding="ascii")
    (folder / JOURNALS).mkdir()
    return {**variables, "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), variables.get("PYTHONPATH")]))}

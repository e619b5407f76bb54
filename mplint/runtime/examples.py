"""Reads what each rule's example programs must do, from the `expect.toml` beside them.

A table `[main]` describes `bad.py` and `good.py`; any other, such as `[cuda]`, `bad_cuda.py` and `good_cuda.py`.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..base.catalogue import Rule
from .protocol import WINDOWS

START_METHODS = ("fork", "spawn", "forkserver")
OUTCOMES = ("error", "hang", "error or hang", "silent")


class ExampleError(Exception):
    """An example is missing or its description is wrong. The message is ready to print."""


@dataclass(frozen=True)
class Failure:
    """How the bad program goes wrong under some methods."""

    under: Sequence[str]
    #: "error" exits with a status other than 0, "hang" does not exit, "silent" exits with 0.
    outcome: str = "error"
    #: Patterns that are all found in its standard error.
    stderr: Sequence[str] = ()
    #: All of its standard output.
    prints: str | None = None
    #: It also happens under a forkserver that imports the script once and forks the workers from that.
    if_preloaded: bool = False

    @property
    def is_mute(self) -> bool:
        """A hang with no symptom to wait for."""
        return self.outcome == "hang" and not self.stderr and self.prints is None

    def shows_in(self, stdout: str, stderr: str) -> bool:
        if self.is_mute:
            return False
        is_printed = self.prints is None or stdout.strip() == self.prints.strip()
        return is_printed and all(re.search(pattern, stderr) for pattern in self.stderr)


@dataclass(frozen=True)
class Example:
    code: str
    name: str
    folder: Path
    #: The standard output of the good program, and of the bad one where it works.
    prints: str
    fails: Sequence[Failure]
    methods: Sequence[str] = START_METHODS
    device: str = "cpu"
    #: Distributions that it imports, each perhaps below a major version: "tokenizers<1".
    needs: Sequence[str] = ()
    #: The limit on open files to run under; 0 keeps the machine's.
    open_files: int = 0
    #: Whether `mplint --fix --unsafe-fixes` cures the bad program.
    fixable: bool = False
    #: How many copies torchrun starts; 0 runs the program by itself.
    ranks: int = 0
    #: How many GPUs it needs, if its device is "cuda".
    gpus: int = 1
    #: The table whose programs it runs, if not its own.
    programs: str = ""

    @property
    def bad(self) -> Path:
        return self._program("bad")

    @property
    def good(self) -> Path:
        return self._program("good")

    def _program(self, kind: str) -> Path:
        name = self.programs or self.name
        return self.folder / (f"{kind}.py" if name == "main" else f"{kind}_{name}.py")

    def failure_under(self, method: str) -> Failure | None:
        is_preloaded = method == "forkserver" and _forkserver_preloads_script()
        return next((one for one in self.fails if method in one.under or (is_preloaded and one.if_preloaded)), None)


@functools.cache
def _forkserver_preloads_script() -> bool:
    """Older Pythons meant to, but looked for the script under the wrong key. Patch releases differ, so we look."""
    forkserver = importlib.import_module("multiprocessing.forkserver")
    return "init_main_from_path" in inspect.getsource(forkserver)


def examples_of(rule: Rule) -> list[Example]:
    file = rule.examples / "expect.toml"
    try:
        tables = tomllib.loads(file.read_text(encoding="utf-8"))
        if "main" not in tables:
            raise ValueError("there is no table [main]")
        return [_example(rule, name, table) for name, table in tables.items()]
    except OSError as error:
        raise ExampleError(f"{file}: {error.strerror}") from None
    except (ValueError, TypeError, AttributeError, re.error) as error:
        raise ExampleError(f"{file}: {error}") from None


def _example(rule: Rule, name: str, table: dict[str, Any]) -> Example:
    fails = [Failure(**failure) for failure in table.pop("fails", [])]
    example = Example(rule.code, name, rule.examples, fails=fails, **table)
    demands = {
        f"{example.bad.name} is missing": example.bad.is_file(),
        f"{example.good.name} is missing": example.good.is_file(),
        "`device` is neither cpu nor cuda": example.device in ("cpu", "cuda"),
        "`methods` names an unknown method": {*example.methods} <= {*START_METHODS, WINDOWS},
        "`ranks` or `gpus` is no count": all(type(one) is int and one >= 0 for one in (example.ranks, example.gpus)),
        "`ranks` needs torch in `needs`": not example.ranks or "torch" in example.needs,
        "nothing says how the bad program fails": bool(fails),
        "`under` is not a choice of `methods`": all(one.under and {*one.under} <= {*example.methods} for one in fails),
        f"`outcome` is none of {', '.join(OUTCOMES)}": all(one.outcome in OUTCOMES for one in fails),
        "`stderr` is not a list": all(isinstance(one.stderr, list | tuple) for one in fails),
        "a failure has no `stderr` or `prints` that tells it from success": not any(
            one.shows_in(example.prints, "") for one in fails
        ),
    }
    for complaint, holds in demands.items():
        if not holds:
            raise ValueError(f"[{name}]: {complaint}")
    for failure in fails:
        for pattern in failure.stderr:
            re.compile(pattern)
    return example

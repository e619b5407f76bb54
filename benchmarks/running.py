"""Runs mplint as a user would, and prints tables."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

MPLINT = (sys.executable, "-m", "mplint")


def environment(cache: Path) -> dict[str, str]:
    # A safe path keeps the checked tree, which is the working folder, from being imported.
    return {**os.environ, "MPLINT_CACHE_DIR": str(cache), "PYTHONSAFEPATH": "1"}


def mplint_json(root: Path, cache: Path, *arguments: str) -> Any:
    command = [*MPLINT, *arguments, "--output-format", "json", "."]
    done = subprocess.run(command, cwd=root, env=environment(cache), capture_output=True, text=True)
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"{root}: mplint exited with {done.returncode}\n{done.stderr}")
    return json.loads(done.stdout)


def relative(root: Path, located: dict[str, Any]) -> str:
    return Path(os.path.relpath(located["filename"], root)).as_posix()


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]] = ()) -> None:
    print()
    print_row(*header)
    print_row(*["---"] * len(header))
    for row in rows:
        print_row(*row)

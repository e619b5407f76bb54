"""Turns what was typed after `mplint run` into a program to start, in the user's environment."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..base.environment import Environment, UnusableEnvironmentError, find_environment
from ..base.settings import SettingsError, load_settings
from ..workspace.roots import marked_root

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"python[\d.]*t?(\.exe)?", re.IGNORECASE)
_OWN_PYTHON = re.compile(r"python3?(\.exe)?", re.IGNORECASE)
_SCRIPT_SUFFIXES = (".py", ".pyw", ".pyc", ".pyz", ".zip")
_WINDOWS_PROGRAMS = (".exe", ".com", ".bat", ".cmd")


class CommandError(Exception):
    """The message is ready to print."""


class Command(NamedTuple):
    arguments: list[str]
    variables: dict[str, str]


def resolve(words: Sequence[str], *, is_module: bool, python: str | None) -> Command:
    python = python or _configured_python()
    environment = _environment(python)
    variables = dict(os.environ)
    if environment:
        variables["PATH"] = os.pathsep.join(filter(None, [str(environment.scripts), variables.get("PATH")]))
    words = list(words)
    while words and _ASSIGNMENT.match(words[0]) and not os.path.exists(words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = value
    if not words:
        raise CommandError("name a script, a command, or a module after -m")

    interpreter = str(environment.interpreter) if environment else sys.executable
    if is_module:
        arguments = [interpreter, "-m", *words]
    elif program := _program(words[0], environment, variables.get("PATH", "")):
        arguments = [program, *words[1:]]
    else:
        arguments = [interpreter, "--", *words]
    is_python = arguments[0] == interpreter or _PYTHON.fullmatch(os.path.basename(arguments[0]))
    if is_python and arguments[0] != sys.executable and not _is_supported(arguments[0]):
        raise CommandError(_too_old(python if python and arguments[0] == interpreter else arguments[0]))
    return Command(arguments, variables)


def _configured_python() -> str | None:
    try:
        settings = (root := marked_root(Path.cwd())) and load_settings(root)
    except SettingsError as error:
        raise CommandError(str(error)) from None
    return str(settings.python) if settings and settings.python else None


def _environment(python: str | None) -> Environment | None:
    try:
        found = find_environment(Path.cwd(), python)
        if found and not found.interpreter.exists():
            raise UnusableEnvironmentError(f"{found.interpreter} does not exist")
        return found
    except UnusableEnvironmentError as error:
        if python or os.environ.get("VIRTUAL_ENV"):
            raise CommandError(f"{_too_old(python)}: {error}" if python else str(error)) from None
        # Nobody asked for it, and the command works without it in the shell.
        print(f"mplint run: running without the project's environment, since {error}", file=sys.stderr)
        return None


def _program(word: str, environment: Environment | None, search_path: str) -> str | None:
    """The program that `word` names, or None if it names something for Python to run."""
    path = Path(word)
    if os.path.isfile(path):
        if path.suffix == ".ipynb":
            raise CommandError(f"{word} is a notebook; check it with `mplint {word}`")
        return os.path.abspath(path) if _is_program(path) else None
    if environment and _OWN_PYTHON.fullmatch(word):
        return str(environment.interpreter)
    # mplint's own environment serves when none is active.
    own = [] if environment else [os.path.dirname(sys.executable), sysconfig.get_path("scripts")]
    found = shutil.which(word, path=os.pathsep.join([search_path, *own]))
    # A package often has the name of its console script.
    is_runnable_folder = os.path.isfile(path / "__main__.py") and not os.path.isfile(path / "__init__.py")
    if found and not is_runnable_folder:
        return found
    if os.path.exists(path):
        return None
    if path.suffix in _SCRIPT_SUFFIXES or path.name != word:
        raise CommandError(f"no such file: {word}")
    raise CommandError(f"no such file: {word}, and no such command in {environment.scripts if environment else 'PATH'}")


def _is_program(file: Path) -> bool:
    if file.suffix.lower() in _SCRIPT_SUFFIXES:
        return False
    if sys.platform == "win32":
        return file.suffix.lower() in _WINDOWS_PROGRAMS
    try:
        with file.open("rb") as stream:
            first_line = stream.readline(512)
    except OSError as error:
        raise CommandError(f"cannot read {file}: {error.strerror}") from None
    if first_line.startswith(b"#!"):
        # A console script belongs to the Python beside it.
        return b"python" not in first_line or file.with_name("python").is_file()
    if file.suffix == ".sh":
        raise CommandError(f"{file} has no `#!` line; name its shell, as in `mplint run bash {file}`")
    return b"\0" in first_line and os.access(file, os.X_OK)


def _is_supported(python: str) -> bool:
    try:
        test = [python, "-S", "-c", "import sys; print(sys.version_info >= (3, 11))"]
        return subprocess.run(test, capture_output=True, stdin=subprocess.DEVNULL).stdout.strip() == b"True"
    except OSError:
        return False


def _too_old(python: str) -> str:
    return f"{python} is not Python 3.11 or newer"

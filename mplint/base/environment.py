"""Finds the Python environment that a project runs in, from files alone: no interpreter is started."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_CONFIG = "pyvenv.cfg"
_USUAL_NAMES = (".venv", "venv", ".env", "env")
_INTERPRETERS = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
#: In the order of `sys.path`. `{}` is the version.
_SITE_PACKAGES = (
    "Lib/site-packages",
    "lib64/python{}/site-packages",
    "lib/python{}/site-packages",
    "local/lib/python{}/dist-packages",
    "lib/python3/dist-packages",
)


class UnusableEnvironmentError(Exception):
    """What was named is not a Python environment. The message is ready to print."""


@dataclass(frozen=True)
class Environment:
    prefix: Path
    #: Not resolved: through its link, a virtual environment's Python would be the base one. It may be missing.
    interpreter: Path
    #: Where console scripts are installed.
    scripts: Path
    #: Those that exist, in the order in which Python searches them.
    site_packages: tuple[Path, ...]


def find_environment(
    project: Path, explicit: str | os.PathLike[str] | None = None, variables: Mapping[str, str] = os.environ
) -> Environment | None:
    """The `explicit` interpreter or folder, else the active environment, else a virtual one in the project."""
    if explicit is not None:
        import shutil

        named = os.fspath(explicit)
        return _open(named if os.path.lexists(named) else shutil.which(named) or named, "")
    active = variables.get("VIRTUAL_ENV")
    # pre-commit activates the environment that it has made for the hook, which holds nothing of the project's.
    is_hooks_own = active and "PRE_COMMIT" in variables and os.path.basename(active).startswith("py_env-")
    if active and not is_hooks_own:
        return _open(active, " (VIRTUAL_ENV)")
    conda = variables.get("CONDA_PREFIX")
    # Conda activates its base environment in every shell, so that one is nobody's choice.
    if (not conda or variables.get("CONDA_DEFAULT_ENV") == "base") and (own := _in_project(project)):
        return _open(str(own), "")
    return _open(conda, " (CONDA_PREFIX)") if conda else None


def _in_project(start: Path) -> Path | None:
    """Looks upwards as far as the project reaches. What lies above it may be somebody else's."""
    start = Path(os.path.abspath(start))
    folders = [start, *start.parents]
    tops = (
        depth
        for marker in (".git", "pyproject.toml")
        for depth, folder in enumerate(folders)
        if os.path.exists(folder / marker)
    )
    candidates = (folder / name for folder in folders[: next(tops, 0) + 1] for name in _USUAL_NAMES)
    return next((one for one in candidates if os.path.isfile(one / _CONFIG)), None)


def _open(named: str, source: str) -> Environment:
    path = Path(os.path.abspath(named))
    if os.path.isdir(path):
        prefix = path
        found = [path / name for name in _INTERPRETERS if os.path.lexists(path / name)]
        # Copying a virtual environment, as into a CI artifact, often drops its links. Its packages can still be read.
        if not found and not os.path.isfile(path / _CONFIG):
            raise UnusableEnvironmentError(f"{named}{source} is not a Python environment: it has no interpreter")
        interpreter = found[0] if found else path / _INTERPRETERS[0]
    elif os.path.lexists(path):
        interpreter, prefix = path, _prefix_of(path)
        if not os.path.isfile(prefix / _CONFIG):
            prefix = _prefix_of(Path(os.path.realpath(path)))
    else:
        raise UnusableEnvironmentError(f"{named}{source} does not exist")
    scripts = prefix / ("Scripts" if interpreter.suffix.lower() == ".exe" else "bin")
    return Environment(prefix, interpreter, scripts, _site_packages(prefix, interpreter))


def _prefix_of(interpreter: Path) -> Path:
    return interpreter.parent.parent if interpreter.parent.name.lower() in ("bin", "scripts") else interpreter.parent


def _site_packages(prefix: Path, interpreter: Path) -> tuple[Path, ...]:
    config = _read_config(prefix)
    # One prefix, such as /usr, may hold several versions.
    stated = config.get("version") or config.get("version_info") or os.path.basename(os.path.realpath(interpreter))
    version = match[0] if (match := re.search(r"3\.\d+", stated)) else "3.*"
    prefixes = [prefix]
    if config.get("include-system-site-packages", "").lower() == "true" and "home" in config:
        prefixes.append(_prefix_of(Path(config["home"], "python")))
    found: dict[str, Path] = {}
    for one in prefixes:
        for pattern in _SITE_PACKAGES:
            # A free-threaded build adds a "t" to its version.
            for folder in sorted({*one.glob(pattern.format(version)), *one.glob(pattern.format(f"{version}t"))}):
                found[os.path.realpath(folder)] = folder
    return tuple(found.values())


def _read_config(prefix: Path) -> dict[str, str]:
    if not os.path.isfile(prefix / _CONFIG):
        return {}
    try:
        lines = (prefix / _CONFIG).read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError as error:
        raise UnusableEnvironmentError(f"{prefix / _CONFIG} cannot be read: {error.strerror}") from None
    return {key.strip().lower(): value.strip() for key, _, value in (line.partition("=") for line in lines)}

"""Sets up `.venv` if need be, then runs one task in it.

python3 scripts/dev.py example        run mplint on the bundled example project
python3 scripts/dev.py test [ARGS]    run the tests; ARGS go to pytest
python3 scripts/dev.py lint           ruff, mypy, import direction, generated docs, and mplint on itself
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
BIN = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / ("python.exe" if os.name == "nt" else "python")

LINT = [
    ["-m", "ruff", "check", "."],
    ["-m", "ruff", "format", "--check", "."],
    ["-m", "mypy", "--strict", "mplint", "checks"],
    ["-c", "from importlinter.cli import lint_imports_command as main; main()"],
    ["scripts/rules_page.py", "--check"],
    ["-m", "flake8"],
]


def run(*arguments):
    print("+ python", *arguments, flush=True)
    environment = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ.get('PATH', '')}"}
    return subprocess.run([str(PYTHON), *arguments], cwd=ROOT, env=environment).returncode


def install(requirement):
    """Does nothing while `pyproject.toml` is as it was at the last install."""
    stamp = ENVIRONMENT / f"installed{requirement}"
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if run("-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", requirement):
        sys.exit("The installation failed; pip's message above says why.")
    stamp.write_text(digest)


def main(task="", *arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        return f"mplint needs Python 3.11 or later, and this is {sys.version.split()[0]}."
    if task == "example":
        install(".[flake8]")
        # Findings are the point of the example, so they are no failure.
        return run("-m", "mplint", "--exit-zero", "examples/reviews", *arguments)
    if task == "test":
        install(".[dev]")
        return run("-m", "pytest", "--numprocesses=auto", "--maxprocesses=4", *arguments)
    if task == "lint":
        install(".[dev]")
        return max(run(*command) for command in LINT)
    return __doc__


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

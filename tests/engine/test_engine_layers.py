"""The contracts in pyproject.toml refuse an import that points the wrong way."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LINT = "from importlinter.cli import lint_imports_command as main; main()"


def test_wrong_imports_break_the_contracts(tmp_path):
    pytest.importorskip("importlinter")
    for folder in ("mplint", "checks"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("examples", "__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "mplint/flow/upwards.py").write_text("def f():\n    from ..execution import worlds\n")
    (tmp_path / "checks/parsing.py").write_text("import libcst\n")
    run = subprocess.run(
        [sys.executable, "-c", LINT, "--no-cache"], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert run.returncode == 1
    assert "mplint.flow.upwards -> mplint.execution.worlds" in run.stdout
    assert "checks.parsing -> libcst" in run.stdout

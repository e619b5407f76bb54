"""Every rule's examples do what the rule says when they are run, linted and fixed."""

import shutil
import subprocess
import sys

import pytest

import mplint
from mplint.runtime import trial
from mplint.runtime.confirm import confirmable_rules
from mplint.runtime.examples import examples_of
from mplint.runtime.protocol import WINDOWS

EXAMPLES = [example for rule in confirmable_rules() for example in examples_of(rule)]
UNDER_WINE = {("MP102-main", "spawn"), ("MP201-main", "spawn"), ("MP201-main", None), ("MP402-main", WINDOWS)}
#: Every process of these imports torch, which takes seconds, so CI leaves the others out.
WITH_TORCH_IN_CI = {("MP401-main", None), ("MP505-main", "fork")}


def name_of(example):
    return f"{example.code}-{example.name}"


def marks(example, method=None):
    """`method` is None for the run of the fixed program."""
    if example.device == "cuda":
        return [pytest.mark.gpu]
    if "torch" in example.needs:
        return [] if (name_of(example), method) in WITH_TORCH_IN_CI else [pytest.mark.slow]
    if method == "forkserver":  # it seldom differs from spawn
        return [pytest.mark.slow]
    return [pytest.mark.windows] if (name_of(example), method) in UNDER_WINE else []


each_example = pytest.mark.parametrize("example", EXAMPLES, ids=name_of)


@pytest.fixture(scope="module")
def machine():
    return trial.inspect_machine()


def project_of(example, program, folder):
    shutil.copyfile(program, folder / "main.py")
    if (example.folder / "pyproject.toml").exists():
        shutil.copyfile(example.folder / "pyproject.toml", folder / "pyproject.toml")
    return folder


def reported_codes(folder):
    return {finding.code for finding in mplint.check(folder, cache=False)}


def test_every_program_is_described():
    folders = {example.folder for example in EXAMPLES}
    described = {program for example in EXAMPLES for program in (example.bad, example.good)}
    assert described == {program for folder in folders for program in folder.glob("*.py")}


@pytest.mark.parametrize(
    ("example", "method"),
    [
        pytest.param(example, method, id=f"{name_of(example)}-{method}", marks=marks(example, method))
        for example in EXAMPLES
        for method in example.methods
    ],
)
def test_the_claim_holds(example, method, machine):
    row = trial.try_example(example, method, machine)
    if row.result == "not run":
        pytest.skip(row.detail)
    assert row.result in ("confirmed", "simulated"), row.detail


@each_example
def test_the_bad_program_is_reported(example, tmp_path):
    assert reported_codes(project_of(example, example.bad, tmp_path)) == {example.code}


@each_example
def test_the_good_program_is_not(example, tmp_path):
    assert reported_codes(project_of(example, example.good, tmp_path)) == set()


@pytest.mark.parametrize(
    "example",
    [pytest.param(example, id=name_of(example), marks=marks(example)) for example in EXAMPLES if example.fixable],
)
def test_the_fixed_program_runs_where_it_failed(example, machine, tmp_path):
    command = [sys.executable, "-m", "mplint", "--no-cache", "--fix", "--unsafe-fixes", "."]
    done = subprocess.run(command, cwd=project_of(example, example.bad, tmp_path), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    methods = [method for failure in example.fails for method in failure.under]
    reasons = {method: trial.reason_not_to_run(example, method, machine) for method in methods}
    if all(reasons.values()):
        pytest.skip(f"fixed, but not run: {reasons[methods[0]]}")
    for method in (method for method, reason in reasons.items() if not reason):
        assert trial.check_works(tmp_path / "main.py", method, example) is None

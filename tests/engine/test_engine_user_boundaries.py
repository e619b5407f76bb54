"""Boundaries that a project declares in `[[tool.mplint.boundary]]`."""

import pytest

import mplint
from mplint.base.settings import SettingsError

PROGRAM = """\
import farm
def run(rows):
    farm.scatter(lambda row: row, rows)
    farm.scatter(print, rows, on_done=lambda: None)
    farm.Cluster(4).send(job=lambda: 1)
"""
FUNCTION = 'call = "farm.scatter"\nparams = ["job", "rows"]\nsends = ["job", "rows[]"]\nruns = "job(rows[])"\n'
METHOD = 'of = "farm.Cluster"\ncall = "send"\nparams = ["job"]\nsends = "job"\n'


@pytest.fixture
def check(make_project):
    def run(table, program=PROGRAM):
        root = make_project({"main.py": program, "pyproject.toml": f"[[tool.mplint.boundary]]\n{table}"}).root
        return [(finding.code, finding.span.start.row) for finding in mplint.check(root, cache=False)]

    return run


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        pytest.param(FUNCTION, [("MP102", 3)], id="function"),
        pytest.param(METHOD, [("MP102", 5)], id="method"),
        pytest.param(FUNCTION + 'serializer = "cloudpickle"', [], id="cloudpickle"),
        pytest.param(FUNCTION.replace("sends", "inherits") + 'method = "spawn"', [("MP102", 3)], id="spawned"),
        pytest.param(FUNCTION.replace("sends", "inherits") + 'method = "fork"', [], id="forked"),
        pytest.param(FUNCTION + 'workers = "n"', [], id="no workers"),
        pytest.param(FUNCTION.replace("scatter", "gather"), [], id="another function"),
    ],
)
def test_declared_boundary(table, expected, check):
    assert check(table) == expected


def test_declared_boundary_that_starts_processes_needs_a_guard(check):
    program = "from farm import scatter\nscatter(print, [1])\n"
    assert check(FUNCTION + 'starts = "call"', program) == [("MP201", 2)]
    assert check(FUNCTION, program) == []


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('sends = "job"', "`call` is missing"),
        ('call = "scatter"', "`scatter` is not a dotted name"),
        ("call = 3", "`call` must be a string or a list of strings"),
        (FUNCTION + 'serialiser = "dill"', "unknown key `serialiser`.*serializer"),
        (FUNCTION + 'method = "spwan"', "unknown method `spwan`.*spawn"),
        (FUNCTION + "daemon = 1", "`daemon` must be of type"),
        (FUNCTION + 'inherits = "rows[0]"', r"`rows\[0\]` is not a path"),
        (METHOD + 'runs = "job"', "`job` is not a call"),
        (FUNCTION + 'unless-file-has = "("', "is not a regular expression"),
    ],
)
def test_wrong_declaration_names_the_file_and_the_cause(table, message, check):
    with pytest.raises(SettingsError, match=rf"pyproject\.toml.*{message}"):
        check(table)

"""Every row that says `refused-by`, against what the serializers really do with such a value."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mplint.models.registry import Registry

#: These cannot be made here, or fail in a way that one process cannot show.
UNSAMPLED = {
    "psycopg2.connect": "needs a database server",
    "psycopg2.extras.*Connection": "needs a database server",
    "psycopg2.extras.*Cursor": "needs a database server",
    "psycopg.connect": "needs a database server",
    "torch.Generator": "fails only in a starting process; programs/torch.toml runs it",
    "torchvision.datasets.LSUN": "needs the data",
    "torchvision.datasets.LSUNClass": "needs the data",
}
ROWS = {name: model.refused_by for model in Registry().objects if model.refused_by for name in model.names}

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="each sample is made in a forked child")


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    # The standard library goes first, as forking is slower once torch is loaded.
    # Views go before all: importing `multiprocessing.managers`, as many libraries do, makes them cross as lists.
    names = sorted(
        ROWS.keys() - UNSAMPLED, key=lambda name: (name != "dict view", name.startswith(("torch", "webdataset")), name)
    )
    command = [sys.executable, Path(__file__).with_name("samples.py"), *names]
    run = subprocess.run(command, cwd=tmp_path_factory.mktemp("samples"), capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr
    return dict(map(json.loads, run.stdout.splitlines()))


def expected(name):
    """A sample is sent as a task's argument."""
    refused = set(ROWS[name])
    if "task" in refused:
        return {"pickle", "plain pickle", "dill", "cloudpickle"}
    return refused | ({"plain pickle"} if "pickle" in refused else set())


def test_every_row_agrees_with_the_serializers(refusals):
    found = {name: refusals.get(name, "crashed") for name in ROWS.keys() - UNSAMPLED}
    tried = {name: result for name, result in found.items() if not str(result).startswith("not installed")}
    assert {name: result for name, result in tried.items() if set(result) != expected(name)} == {}
    always_there = sys.stdlib_module_names - {"tkinter"}
    assert {name for name in found if name.partition(".")[0] in always_there} <= tried.keys()


def test_only_real_rows_are_excused():
    assert UNSAMPLED.keys() <= ROWS.keys()

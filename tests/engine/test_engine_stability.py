"""The findings of a program do not depend on code that it has nothing to do with."""

import random

import pytest
from generated_programs import COSTLY, generate

from mplint.base.catalogue import rules
from mplint.crossings.discovery import Discovery
from mplint.driver.analysis import analyse, list_crossings
from mplint.workspace.parts import parts_of

#: It uses the words that the generated programs use, and has boundaries of its own.
LIBRARY_MODULE = """
import multiprocessing
from torch.utils.data import DataLoader, Dataset
from . import m{before}
class Rows{n}(Dataset):
    def __init__(self, transform):
        self.transform = transform
    def __getitem__(self, index):
        return self.transform(index)
def main(work):
    multiprocessing.Pool().map(work, [m{before}.main])
    return DataLoader(Rows{n}(work), num_workers=2)
"""
FILLER = "".join(f"def step{n}(value, transform):\n    return transform(value) + {n}\n" for n in range(1_600))


def library(megabytes):
    modules = {f"third/vendored/m{n}.py": FILLER for n in range(megabytes * 10)}
    modules |= {f"third/vendored/m{n}.py": LIBRARY_MODULE.format(n=n, before=n - 1) + FILLER for n in (1, 2)}
    return {"third/vendored/__init__.py": "", **modules}


def verdicts(project, prefix=""):
    named = ((found, project.name_of(found.span.path)) for found in analyse(project, list(rules())))
    return {
        (found.code, name.removeprefix(prefix), found.span.start) for found, name in named if name.startswith(prefix)
    }


def programs(seed):
    faulty = [program for program in map(generate, range(seed * 20, seed * 20 + 20)) if program.code][:5]
    return {
        f"app/job{n}/{name}": text
        for n, program in enumerate(faulty)
        for name, text in program.scattered(random.Random(seed)).items()
    }


@pytest.mark.parametrize(("seed", "megabytes"), [(0, 1), (1, 1), (2, 20)])
def test_unrelated_code_changes_nothing(seed, megabytes, make_project):
    files = programs(seed)
    alone = verdicts(make_project(files), "app/")
    assert len(alone) == 5
    assert verdicts(make_project(files | library(megabytes)), "app/") == alone


@pytest.mark.parametrize("seed", range(3))
def test_a_copy_gets_the_same_findings(seed, make_project):
    files = programs(seed)
    alone = verdicts(make_project(files), "app/")
    crowded = make_project(files | {f"backup/{name}": text for name, text in files.items()})
    assert verdicts(crowded, "app/") == verdicts(crowded, "backup/app/") == alone != set()


COSTLY_JOB = f"import multiprocessing\n{COSTLY}def main(x):\n    multiprocessing.Process(args=(pick(x),)).start()\n"


def tied(files):
    """With a script that imports every file, so that they are analysed together."""
    return files | {"all.py": "".join(f"import {name[:-3].replace('/', '.')}\n" for name in files)}


@pytest.mark.parametrize("seed", range(2))
def test_costly_code_in_the_same_part_changes_nothing(seed, make_project):
    files = programs(seed)
    crowded = make_project(tied(files | {f"aaa/costly{n}.py": COSTLY_JOB for n in range(8)}))
    assert len(parts_of(crowded)) == 1
    assert len(list_crossings(crowded).limits) >= 8
    assert verdicts(crowded, "app/") == verdicts(make_project(tied(files)), "app/") != set()


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_boundaries_and_rules_changes_nothing(seed, make_project, monkeypatch):
    project = make_project(tied(programs(seed) | {f"app/costly{n}.py": COSTLY_JOB for n in range(3)}))
    usual, rng, found = verdicts(project), random.Random(seed), Discovery.crossings
    monkeypatch.setattr(Discovery, "crossings", lambda self: rng.sample(every := found(self), len(every)))
    assert verdicts(project) == usual != set()
    for code in {code for code, *_ in usual}:
        assert len(analyse(project, [code])) == sum(row[0] == code for row in usual)


@pytest.mark.parametrize(
    ("main", "is_tied"),
    [
        ("import steps.scale", True),
        ("try: from steps import scale\nexcept ImportError: pass", True),
        ("from steps.scale import (\n    double,\n)", True),
        ("import importlib\nimportlib.import_module('steps.' + name)", True),
        ("import importlib\nCHOICES = ['steps.scale:double']\nimportlib.import_module(name)", True),
        ("import json  # unlike steps.scale", False),
        ("scale = steps = 1", False),
    ],
)
def test_what_ties_two_files(main, is_tied, make_project):
    project = make_project({"main.py": f"import torch\n{main}\n", "steps/scale.py": "import torch\n"})
    assert len(parts_of(project)) == (1 if is_tied else 2)

"""Turns one faulty program into test cases: itself, variants that are as faulty, and near twins that are safe."""

import re
import textwrap

import pytest

_MARKER = re.compile(r" *# expect: .*")
_MODULES = "argparse functools h5py itertools lmdb logging operator os random sqlite3 sys threading torch vendor"
#: The programs leave out these imports; a file gets those whose name it uses.
_IMPORTS = {
    **{name: f"import {name}" for name in _MODULES.split()},
    "mp": "import multiprocessing as mp",
    "np": "import numpy as np",
    "nn": "from torch import nn",
    "ThreadPool": "from multiprocessing.pool import ThreadPool",
    "defaultdict": "from collections import defaultdict",
    "dataclass": "from dataclasses import dataclass, field",
    **{name: f"from concurrent.futures import {name}" for name in ("ProcessPoolExecutor", "ThreadPoolExecutor")},
    **{name: f"from torch.utils.data import {name}" for name in ("DataLoader", "Dataset", "IterableDataset")},
}


def platforms(*names):
    return {"pyproject.toml": f"[tool.mplint]\nplatforms = {list(names)}\n"}


def classifier(system):
    return {"pyproject.toml": f'[project]\nname = "demo"\nclassifiers = ["Operating System :: {system}"]\n'}


def twins(title, program, *, quiet, loud=None, select=None, gaps=None):
    """Parameters `files, select` for `assert_findings`. The rules are those that `program` marks, or `select`.

    A variant is a dict of files to add, or a tuple `old, new, old, new...` that may also hold such dicts.
    `quiet` variants lose their markers. `gaps` gives, by variant, the reason why mplint gets it wrong.
    """
    files = {"main.py": program} if isinstance(program, str) else program
    files = {name: textwrap.dedent(text) for name, text in files.items()}
    select = select or sorted(set(re.findall(r"MP\d{3}", " ".join(_MARKER.findall("\n".join(files.values()))))))
    assert select, f"{title}: no line is marked"
    cases = {"reported": files}
    cases |= {name: _changed(files, change) for name, change in (loud or {}).items()}
    for name, change in quiet.items():
        cases[name] = {path: _MARKER.sub("", text) for path, text in _changed(files, change).items()}
    marks = {name: pytest.mark.xfail(strict=True, reason=reason) for name, reason in (gaps or {}).items()}
    assert marks.keys() <= cases.keys()
    return [
        pytest.param(_with_imports(case), select, id=f"{title}: {name}", marks=marks.get(name, ()))
        for name, case in cases.items()
    ]


def _changed(files, change):
    parts = [change] if isinstance(change, dict) else change
    texts = [part for part in parts if isinstance(part, str)]
    for old, new in zip(texts[::2], texts[1::2], strict=True):
        assert any(old in text for text in files.values()), f"{old!r} is not in the program"
        files = {name: text.replace(old, new) for name, text in files.items()}
    return files | {name: text for part in parts if isinstance(part, dict) for name, text in part.items()}


def _with_imports(files):
    def complete(text):
        used = [line for name, line in _IMPORTS.items() if re.search(rf"(?<![\w.]){name}[.(),\n]", text)]
        text = "".join(f"{line}\n" for line in used) + text
        compile(text, "twin", "exec")  # a twin with a syntax error would be quiet for the wrong reason
        return text

    return {name: complete(text) if name.endswith(".py") else text for name, text in files.items()}

"""Faults that pass through an installed package."""

import json
import sys
import textwrap
from pathlib import Path

import pytest

POOL = """\
import multiprocessing
from multiprocessing.pool import ThreadPool


def apply_all(function, items, threads=False):
    with (ThreadPool if threads else multiprocessing.Pool)(2) as pool:
        return pool.map(function, items)


def lengths(rows, parallel=True):
    if parallel:
        return _lengths(rows)


def _lengths(rows):
    with multiprocessing.Pool() as pool:
        return pool.map(lambda row: len(row), rows)
"""
SCALE = """\
class Scale:
    def __init__(self, factor):
        self._apply = lambda value: value * factor
"""
LIBRARY = {
    "kit/__init__.py": "from .running import apply_all, lengths\nfrom kit.scaling import *\n",
    "kit/running.py": POOL,
    "kit/scaling.py": SCALE,
    "kit-1.2.dist-info/METADATA": "",
}
SENDS_LAMBDA = """\
from kit import apply_all

if __name__ == "__main__":
    apply_all(lambda n: n, [1])
"""
HOLDS_SCALE = """\
from multiprocessing import Pool
import kit

if __name__ == "__main__":
    scale = kit.Scale(2)
    Pool().map(print, [scale])
"""
SITE = "lib/python{}.{}/site-packages".format(*sys.version_info)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Writes files into the site-packages of an active environment, and returns that folder."""

    def install(files=LIBRARY, prefix=tmp_path / "env", site=SITE, python="bin/python"):
        for name, text in {"pyvenv.cfg": "", python: "", **{f"{site}/{n}": t for n, t in files.items()}}.items():
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            (prefix / name).write_text(textwrap.dedent(text), encoding="utf-8")
        monkeypatch.setenv("VIRTUAL_ENV", str(prefix))
        return prefix / site

    return install


def test_a_lambda_that_reaches_a_librarys_pool(install, write, found, cli):
    install()
    write({"a.py": SENDS_LAMBDA})
    assert found() == ["a.py:4:15 MP102"]
    assert "`Pool.map` (kit/running.py:7)" in cli().out
    assert "Environment: " in cli().out
    assert found("--no-read-installed") == []


def test_a_librarys_object_is_reported_where_the_project_makes_it(install, write, cli):
    site = install()
    write({"a.py": HOLDS_SCALE})
    out = cli().out
    assert out.startswith("a.py:5:13: MP102 in kit 1.2, ")
    assert f"{(site / 'kit/scaling.py').as_posix()}:3  " in out
    assert "help: build the library's object in the worker" in out
    assert "no fix: the fault is in kit 1.2" in out


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("kit.lengths([[1]])", ["a.py:3:5 MP102"]),
        ("kit.lengths([[1]], parallel=False)", []),
        ("print(kit.lengths)", []),
        ("kit.apply_all(abs, [1])", []),
        ("kit.apply_all(lambda n: n, [1], threads=True)", []),
    ],
)
def test_a_fault_inside_a_library_counts_only_if_the_project_runs_it(install, write, found, call, expected):
    install()
    write({"a.py": f"import kit\nif __name__ == '__main__':\n    {call}\n"})
    assert found() == expected


def test_a_subclass_answers_for_what_it_inherits(install, write, cli):
    runner = """\
        import multiprocessing, threading
        class Runner:
            def __init__(self):
                self.lock = threading.Lock()
            def run(self):
                multiprocessing.Pool().map(self.step, [1])
            def step(self, n): ...
    """
    install({"runners.py": runner})
    write({"a.py": "import runners\nclass Mine(runners.Runner): ...\ndef main():\n    Mine().run()\n"})
    (finding,) = json.loads(cli("--output-format=json").out)
    assert (finding["code"], Path(finding["filename"]).name) == ("MP104", "a.py")


STORE = """\
import threading
from torch.utils.data import Dataset

class Names:
    def __init__(self, table):
        self.names = table.keys()

class Store:
    def __init__(self):
        self.steps = []
    def select(self):
        self.steps.append(lambda row: row)

class Catalogue:
    def __init__(self):
        self.names = self._names()
    def _names(self):
        return Names({})

class Patches(Dataset):
    def __init__(self):
        self.lock = threading.Lock()
    def __getitem__(self, index): ...
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("s = store.Store(); Pool().map(print, [s])", []),
        ("s = store.Store(); s.select(); Pool().map(print, [s])", ["MP102"]),
        ("Pool().map(print, [store.Catalogue()])", ["MP104"]),
        ("store.Patches()", []),
        ("DataLoader(store.Patches(), num_workers=2)", ["MP104"]),
    ],
)
def test_a_librarys_object_holds_what_the_projects_use_of_it_stores(install, write, found, code, expected):
    install({"store.py": STORE})
    imports = "import store\nfrom multiprocessing import Pool\nfrom torch.utils.data import DataLoader"
    write({"a.py": f"{imports}\ndef main():\n    {code}\n"})
    assert [row.split()[1] for row in found()] == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [("{}", ["MP201"]), ("{'parallel': True}", ["MP201"]), ("{'parallel': False}", []), ("dict(parallel=0)", [])],
)
def test_an_option_that_turns_a_librarys_workers_off(install, write, found, options, expected):
    library = """\
        import multiprocessing
        class Options:
            parallel = True
        def fit(given):
            options = Options()
            vars(options).update(given)
            if fit and options.parallel:
                multiprocessing.Pool().map(abs, [1])
    """
    install({"fitting.py": library})
    write({"a.py": f"import fitting\nfitting.fit({options})\n"})
    assert [row.split()[1] for row in found()] == expected


def test_what_a_library_seems_never_to_do_is_not_reported(install, write, found):
    library = """\
        from torch.utils.data import DataLoader, DistributedSampler
        def train(data):
            loader = DataLoader(data, sampler=DistributedSampler(data))
            for epoch in range(10):
                for batch in loader:
                    batch.sum().backward()
    """
    install({"training.py": library})
    write({"a.py": "import training\ndef main(data):\n    training.train(data)\n"})
    assert found() == []
    write({"training.py": library})
    assert [row.split()[1] for row in found()] == ["MP601"]


def test_a_package_that_was_not_read_is_unresolved(write, cli):
    write({"a.py": "import kit, threading\nfrom multiprocessing import Pool\nPool().map(kit.work, [threading.Lock()])"})
    assert "1 with unresolved values" in cli("crossings").out


def test_the_hooks_own_environment_does_not_hide_the_projects(install, write, found, monkeypatch, tmp_path):
    install(prefix=Path.cwd() / ".venv")
    install({}, prefix=tmp_path / "py_env-python3")
    monkeypatch.setenv("PRE_COMMIT", "1")
    write({"a.py": SENDS_LAMBDA})
    assert found() == ["a.py:4:15 MP102"]


@pytest.mark.parametrize(
    "imports",
    [
        "from kit.running import (\n    lengths,  # (\n    apply_all as go,\n)",
        "import os, kit.running as r; go = r.apply_all",
        "try: from kit import apply_all as go\nexcept ImportError: raise",
        "from kit import *\ngo = apply_all",
        "from kit import running\ngo = running.apply_all",
    ],
)
def test_every_way_to_import(install, write, found, imports):
    install()
    write({"a.py": f"{imports}\ndef main():\n    go(lambda n: n, [1])\n"})
    assert [row.split()[1] for row in found()] == ["MP102"]


@pytest.mark.parametrize(
    "files",
    [
        {"kit.pth": "# a comment\n{source}\n"},
        {
            "__editable__.kit.pth": "import __editable___kit_finder; __editable___kit_finder.install()",
            "__editable___kit_finder.py": "MAPPING: dict[str, str] = {{'kit': '{source}/kit'}}\nraise SystemExit",
        },
        {
            "kit.pth": "import _editable_impl_kit",
            "_editable_impl_kit.py": "F.map_module('kit', '{source}/kit/__init__.py')",
        },
    ],
    ids=["path", "setuptools", "editables"],
)
def test_an_editable_install(install, write, found, tmp_path, files):
    source = install(prefix=tmp_path / "elsewhere")
    install({name: text.format(source=source.as_posix()) for name, text in files.items()})
    write({"a.py": SENDS_LAMBDA})
    assert found() == ["a.py:4:15 MP102"]


def test_a_namespace_package_in_the_windows_layout(install, write, found):
    install({"corp/kit/running.py": POOL}, site="Lib/site-packages", python="Scripts/python.exe")
    write({"a.py": SENDS_LAMBDA.replace("from kit", "from corp.kit.running")})
    assert found() == ["a.py:4:15 MP102"]


def test_an_environment_in_the_project_is_read_and_never_written(install, write, cli, monkeypatch):
    site = install(prefix=Path.cwd() / ".venv")
    monkeypatch.delenv("VIRTUAL_ENV")
    write({"a.py": HOLDS_SCALE, "b.py": SENDS_LAMBDA})
    run = cli("--fix", "--unsafe-fixes", "--output-format=concise")
    assert run.out.startswith("a.py:5:13: MP102 in kit 1.2")
    assert "Found 2 problems (1 fixed, 1 remaining)" in run.out
    assert Path("a.py").read_text() == HOLDS_SCALE
    assert (site / "kit/scaling.py").read_text() == SCALE


def test_the_projects_own_package_outranks_an_installed_copy(install, write, found):
    install()
    write({"a.py": SENDS_LAMBDA, "kit/__init__.py": "def apply_all(function, items): ..."})
    assert found() == []


def test_only_what_an_import_leads_to_is_read(install, write, cli):
    install({**LIBRARY, "kit/other.py": "(", "unused.py": "(", "torch/__init__.py": "("})
    write({"a.py": f"import torch\ntorch.zeros(1)\n{SENDS_LAMBDA}"})
    assert cli()[::2] == (1, "")


def test_cached_results_follow_the_environment(install, write, found, cli):
    site = install({"other.py": ""})
    write({"a.py": HOLDS_SCALE})
    assert found() == []
    install()
    assert found() == found() == ["a.py:5:13 MP102"]
    (site / "kit-1.2.dist-info").rename(site / "kit-1.3.dist-info")
    assert "in kit 1.3" in cli().out
    (site / "kit/scaling.py").write_text(SCALE.replace("lambda value: value * ", ""))
    assert found() == []
    write({"a.py": SENDS_LAMBDA})
    assert found() == ["a.py:4:15 MP102"]


@pytest.mark.parametrize(
    ("damage", "warning"),
    [
        (lambda site: (site / "kit/running.py").write_text("def apply_all("), "running.py: this installed file"),
        (lambda site: (site / "kit/running.py").write_bytes(b"\xff"), "not valid utf-8"),
        (lambda site: (site / "kit").rename(site / "~it"), "`kit` is recorded as installed, but its files are gone"),
        (lambda site: site.rename(site.with_name("gone")), "has no site-packages"),
        (
            lambda site: [(site.parents[2] / name).unlink() for name in ("bin/python", "pyvenv.cfg")],
            "(VIRTUAL_ENV) is not a Python environment",
        ),
    ],
)
def test_a_broken_environment_warns_and_keeps_the_other_findings(install, write, cli, script, damage, warning):
    damage(install())
    write({"a.py": SENDS_LAMBDA, "b.py": script})
    for _cold_then_warm in range(2):
        run = cli("--output-format=concise")
        assert run.out.startswith("b.py:5:24: MP102")
        assert warning in run.err


def test_an_environment_that_is_named_must_exist(write, cli):
    write({"a.py": ""})
    run = cli("--python", "nowhere/bin/python")
    assert run.status == 2
    assert "does not exist" in run.err


def test_an_environment_that_has_lost_its_interpreter_is_read(install, write, found, tmp_path):
    install()
    (tmp_path / "env/bin/python").unlink()
    write({"a.py": SENDS_LAMBDA})
    assert found() == ["a.py:4:15 MP102"]


@pytest.mark.parametrize(
    ("package", "expected"),
    [
        ("for name in names():\n    globals()[name] = load(name)\n", ["a.py:5:13 MP102"]),
        ("def __getattr__(name):\n    return load(name)\n", ["a.py:5:13 MP102"]),
        ("from vendor import Scale\ndef __getattr__(name):\n    return load(name)\n", []),
        ("", []),
    ],
)
def test_a_package_that_exports_its_modules_names_at_run_time(install, write, found, package, expected):
    install({**LIBRARY, "kit/__init__.py": package})
    write({"a.py": HOLDS_SCALE})
    assert found() == expected


@pytest.mark.parametrize(("given", "expected"), [("Scale(factor)", ["a.py:5:13 MP102"]), ("factor", [])])
def test_a_librarys_object_holds_what_it_gives_its_base_class(install, write, found, given, expected):
    staged = f"""\
        from .scaling import Scale
        class Stage:
            def __init__(self, step):
                self.step = step
        class Scaled(Stage):
            def __init__(self, factor):
                super().__init__({given})
        """
    install({**LIBRARY, "kit/__init__.py": staged})
    write({"a.py": HOLDS_SCALE.replace("Scale", "Scaled")})
    assert found() == expected


def test_packages_that_star_import_each_other_are_read_in_bounded_time(install, write, found):
    parts = [f"part{n}" for n in range(8)]
    stars = "".join(f"from kit.{part} import *\n" for part in parts)
    tangle = {f"kit/{part}/__init__.py": f"from kit import *\n{stars}" for part in parts}
    install({**LIBRARY, **tangle, "kit/__init__.py": LIBRARY["kit/__init__.py"] + stars})
    write({"main.py": f"from kit.part0 import missing\nmissing()\n{SENDS_LAMBDA}"})
    assert found() == ["main.py:6:15 MP102"]

"""The cache, the word index and worker processes save work and change no finding."""

import fnmatch
import random
import subprocess

import pytest
from generated_programs import COSTLY, generate

import mplint
from mplint.base.catalogue import rules
from mplint.driver.analysis import analyse, list_crossings
from mplint.flow.solver import MAX_FRAMES, Solver
from mplint.ir import workers
from mplint.ir.stack import with_deep_stack
from mplint.models.registry import Registry
from mplint.workspace.relevance import TRIGGERS, may_have_findings


@pytest.mark.parametrize("seed", range(4))
def test_cached_equals_fresh_as_files_change(seed, make_project, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLINT_CACHE_DIR", str(tmp_path))
    rng = random.Random(seed)
    faulty = [program for program in map(generate, range(seed * 50, seed * 50 + 50)) if program.code]
    root = make_project({**faulty[0].scattered(rng), "pyproject.toml": "[tool.mplint]\n"}).root
    verdicts = set()
    for step in ["none", *rng.sample(["edit", "add", "rename", "delete", "replace", "python"] * 2, 12)]:
        path = rng.choice(sorted(root.glob("*.py")))
        if step == "edit":
            path.write_text("\n" + path.read_text().replace("lambda x: x", "abs").replace("Lock", "main_thread"))
        elif step == "add":
            (root / f"extra{rng.randrange(99)}.py").write_text(rng.choice(faulty).files()["main.py"])
        elif step == "rename":
            path.rename(root / f"moved{rng.randrange(99)}.py")
        elif step == "delete" and len(list(root.glob("*.py"))) > 1:
            path.unlink()
        elif step == "replace":
            for name, text in rng.choice(faulty).scattered(rng).items():
                (root / name).write_text(text)
        elif step == "python":
            (root / ".python-version").write_text(rng.choice(["3.12", "3.14"]))
        fresh = mplint.check(root, cache=False)
        assert mplint.check(root) == fresh, step
        assert mplint.check(root) == fresh, step
        verdicts.add(tuple(finding.span for finding in fresh))
    assert len(verdicts) > 2
    assert any(path.is_file() for path in tmp_path.rglob("*"))


def scripts(count, padding=""):
    """The files of several generated programs, each in its own folder, and the rules that they break."""
    programs = [generate(seed) for seed in range(count)]
    files = {
        f"job{seed:02}/{name}": text + (padding if name == "main.py" else "")
        for seed, program in enumerate(programs)
        for name, text in program.scattered(random.Random(seed)).items()
    }
    return files, [program.code for program in programs if program.code]


def test_limits_of_a_large_project_do_not_depend_on_effort(make_project):
    files, _ = scripts(12)
    project = make_project({name: text + "# " + "padding " * 5_000 + "\n" for name, text in files.items()})
    findings = analyse(project, list(rules()))
    assert findings
    assert analyse(project, list(rules()), exhaustive=True) == findings
    assert analyse(project, list(rules()), jobs=2) == findings


def test_demand_driven_equals_exhaustive(make_project):
    files, codes = scripts(25)
    project = make_project(files)
    findings = analyse(project, list(rules()))
    assert [finding.code for finding in findings] == codes
    assert analyse(project, list(rules()), exhaustive=True) == findings


@pytest.mark.parametrize(
    ("program", "helps"),
    [
        pytest.param(workers._START, True, id="healthy"),
        pytest.param("raise SystemExit(1)", False, id="dies at its start"),
        pytest.param("print(flush=True); input()", False, id="dies with a batch"),
        pytest.param("print(flush=True); input(); print('[[', end='')", False, id="dies in its reply"),
    ],
)
def test_two_jobs_equal_one(program, helps, make_project, monkeypatch):
    files, codes = scripts(12, padding="# " + "padding " * 4_000 + "\n")
    project = make_project({**files, "all.py": "".join(f"import job{n:02}.main\n" for n in range(12))})
    serial = analyse(project, list(rules()))
    started, replies = [], []
    popen, take = subprocess.Popen, workers.Workers.take

    def take_once_begun(self, path):
        # Otherwise this process would lower everything before the worker is up.
        while path in self._waiting and started[0].poll() is None:
            with self._changed:
                self._changed.wait(0.01)
        replies.append(take(self, path))
        return replies[-1]

    monkeypatch.setattr(workers, "_START", program)
    monkeypatch.setattr(workers.Workers, "take", take_once_begun)
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1])
    assert analyse(project, list(rules()), jobs=2) == serial
    assert [finding.code for finding in serial] == codes
    assert len(started) == 1
    assert started[0].poll() is not None
    assert any(replies) == helps


def test_a_count_that_unknown_keywords_may_hold_is_not_listed_as_zero(make_project):
    source = "from torch.utils.data import DataLoader\ndef f(rows, **options):\n    DataLoader(rows, **options)\n"
    report = list_crossings(make_project(source + "    DataLoader(rows)\n"))
    assert [crossing.workers for crossing in report.crossings] == ["not known", "zero"]


def test_every_modelled_boundary_gets_the_engine_loaded():
    registry = Registry()
    names = {name for boundary in registry.boundaries for name in boundary.of or boundary.call}
    names |= {name for model in registry.objects if model.like in names for name in model.names}
    names |= {alias for alias, target in registry.aliases.items() if fnmatch.filter(names, target)}
    words = {name.partition(".")[0] for name in names if not name.startswith("*")}
    words |= {b.keyword or b.package for b in registry.boundaries if b.call[0].startswith("*") and not b.of}
    words |= registry.names("fork-only")
    assert [word for word in words if not TRIGGERS.search(word.encode())] == [], "add these to project/relevance.py"


@pytest.mark.parametrize("code", sorted(set(rules()) - {"MP001"}))
def test_every_rule_gets_the_engine_loaded(code, make_project):
    assert may_have_findings(make_project((rules()[code].examples / "bad.py").read_text()))


def test_plain_code_does_not(make_project):
    assert not may_have_findings(make_project("import os\nprint(os.listdir())\n"))


def test_a_work_limit_is_listed(make_project):
    steps = "".join(f"def step{n}(item):\n    return step{n + 1}(item)\n" for n in range(12))
    source = (
        f"import multiprocessing\ndef main():\n    pool = multiprocessing.Pool()\n    pool.map(step0, [1])\n{steps}"
    )
    assert [(limit.span.start.row, limit.note) for limit in list_crossings(make_project(source)).limits] == [
        (4, "its workers run too much code to read it all")
    ]


def test_the_last_of_hundreds_of_overrides_is_found(assert_findings):
    base = "import torch\nclass Task:\n    def load(self):\n"
    base += "        return torch.utils.data.DataLoader([1], num_workers=2, collate_fn=self.collator())\n"
    plain = "".join(f"class Task{n}(Task):\n    def collator(self): return list\n" for n in range(450))
    assert_findings(f"{base}{plain}class Last(Task):\n    def collator(self): return lambda b: b  # expect: MP102\n")


def test_the_last_of_a_thousand_callers_is_found(assert_findings):
    helper = "import multiprocessing\ndef run(work):\n    multiprocessing.Pool().map(work, [1])\n"
    scripts = {f"script{n}.py": "from helper import run\ndef main():\n    run(abs)\n" for n in range(1_000)}
    scripts["zz.py"] = "from helper import run\ndef main():\n    run(lambda n: n)  # expect: MP102\n"
    assert_findings({"helper.py": helper, **scripts})


def test_a_costly_branch_does_not_hide_the_next(assert_findings):
    rows = "import threading\nclass Rows:\n    def __init__(self):\n"
    rows += "        self.gate = threading.Lock()  # expect: MP104\n"
    main = (
        "import multiprocessing\nfrom rows import Rows\nfrom steps import pick\n"
        "def build(old):\n    if old:\n        return pick(old)\n    return Rows()\n"
        "def main(old):\n    multiprocessing.Process(target=print, args=(build(old),)).start()\n"
    )
    assert_findings({"steps.py": COSTLY, "rows.py": rows, "main.py": main})


def test_an_answer_that_is_computed_again_is_not_kept_again():
    solver, length = Solver(), MAX_FRAMES[-1] + 1  # more than a question can afford from memory

    def chain(left, asker=None):
        return solver.ask((chain, left - 1), None, False) if left else {"end": None}

    def ask_often():
        return [solver.ask((chain, length, asker), None, False) for asker in range(10)]

    assert with_deep_stack(ask_often) == [{"end": None}] * 10
    assert len(solver._cells[chain, length - 1]) <= 2

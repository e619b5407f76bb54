"""`mplint --fix` with the real analysis, on generated programs and on the rules' own examples."""

import contextlib
import io
import json
import shutil

import pytest
from fix_programs import Closures, script
from fix_support import clean, printed_under_fork, run_script

import mplint
from mplint.base.catalogue import rules
from mplint.fixes import CODEMODS
from mplint.frontends.cli import main

HEADER = """\
import multiprocessing


def report(job, n):
    try:
        print(job(n))
    except (NameError, AttributeError):
        print("unbound")


def send(job, n):
    child = multiprocessing.Process(target=report, args=(job, n))
    child.start()
    child.join()
    assert child.exitcode == 0

"""


def fix(folder, *options):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        status = main(["--no-cache", "--jobs", "1", "--fix", *options, str(folder)])
    assert status in (0, 1)
    return out.getvalue()


def fix_twice(folder, *options):
    """The fixed `main.py`, which a second run must leave alone."""
    fix(folder, *options)
    fixed = (folder / "main.py").read_text()
    fix(folder, *options)
    assert (folder / "main.py").read_text() == fixed
    return fixed


def runs_to_the_end(lines):
    exec("\n".join(lines), namespace := {"send": lambda job, n: None, "print": lambda value: None})
    try:
        namespace["case"](1)
    except NameError:
        return False
    return True


@pytest.mark.parametrize("batch", range(4))
def test_generated_closures_print_the_same(tmp_path, batch):
    seeds = [seed for seed in range(batch * 10, batch * 10 + 10) if runs_to_the_end(Closures(seed).function("case"))]
    functions = ["\n".join(Closures(seed).function(f"case{seed}")) for seed in seeds]
    calls = "".join(f"    case{seed}(1)\n" for seed in seeds)
    source = "\n\n\n".join([HEADER.rstrip(), *functions, f'if __name__ == "__main__":\n{calls}'])
    expected = printed_under_fork(tmp_path, source)
    assert run_script(tmp_path, fix_twice(tmp_path, "--unsafe-fixes"), "forkserver") == expected


@pytest.mark.parametrize("seed", range(12))
def test_generated_scripts_print_the_same(tmp_path, seed):
    expected = printed_under_fork(tmp_path, script(seed))
    fixed = fix_twice(tmp_path)
    assert "__main__" in fixed
    assert run_script(tmp_path, fixed, "spawn") == expected


def test_closures_hidden_in_a_closure_are_followed(tmp_path):
    source = """
        from multiprocessing import Pool

        def chain(*steps):
            def run(value):
                for step in steps:
                    value = step(value)
                return value
            return run

        def main(by=3):
            with Pool(1) as pool:
                print(pool.map(chain(lambda n: n * by, str), [1, 2]))

        if __name__ == "__main__":
            main()
    """
    (tmp_path / "main.py").write_text(clean(source))
    assert run_script(tmp_path, fix_twice(tmp_path), "spawn") == "['3', '6']\n"


def test_guard_and_lambda_that_depend_on_each_other(tmp_path):
    source = """
        from multiprocessing import Process

        child = Process(target=lambda: print(scale))
        scale = len("abc")
        print("starting")
        child.start()
        child.join()
    """
    (tmp_path / "main.py").write_text(clean(source))
    assert run_script(tmp_path, fix_twice(tmp_path), "spawn") == "starting\n3\n"


def test_closure_over_a_lock_is_left_alone(tmp_path):
    source = """
        import multiprocessing, threading

        def main():
            lock = threading.Lock()
            def work():
                with lock:
                    print("working")
            multiprocessing.Process(target=work).start()

        if __name__ == "__main__":
            main()
    """
    (tmp_path / "main.py").write_text(clean(source))
    assert fix_twice(tmp_path, "--unsafe-fixes") == clean(source)


def test_back_reference_outside_the_given_paths_is_not_edited(tmp_path):
    data = "import torch\nclass Rows(torch.utils.data.Dataset):\n    def __getitem__(self, i):\n        return i\n"
    trainer = """
        import torch
        from data import Rows

        class Trainer:
            def __init__(self):
                self.model, self.rows = torch.nn.Linear(1, 1), Rows()
                self.rows.trainer = self

            def train(self):
                for epoch in range(2):
                    for batch in torch.utils.data.DataLoader(self.rows, num_workers=2):
                        self.loss = self.model(batch)
                        self.loss.backward()

        if __name__ == "__main__":
            Trainer().train()
    """
    for name, text in {"data.py": data, "main.py": clean(trainer), "pyproject.toml": "[tool.mplint]\n"}.items():
        (tmp_path / name).write_text(text)
    assert "outside the given paths" in fix(tmp_path / "main.py")
    assert (tmp_path / "data.py").read_text() == data
    assert fix_twice(tmp_path) == clean(trainer)
    assert 'state["trainer"] = None' in (tmp_path / "data.py").read_text()


@pytest.mark.parametrize("code", sorted(CODEMODS))
def test_each_rules_example_is_cured_or_the_refusal_explained(tmp_path, code):
    shutil.copytree(rules()[code].examples, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*_*", "good*"))
    [before] = mplint.check(tmp_path, cache=False)
    fix(tmp_path, "--unsafe-fixes")
    after = mplint.check(tmp_path, cache=False)
    assert after == ([] if before.fix else [before])
    assert before.fix or "fault in mplint" not in before.no_fix_reason != ""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("os.cpu_count()", '0 if sys.platform == "win32" else os.cpu_count()'),
        ("os.cpu_count() // 2", '0 if sys.platform == "win32" else os.cpu_count() // 2'),
        ("min(8, os.cpu_count())", '0 if sys.platform == "win32" else min(8, os.cpu_count())'),
        ("2 if few else os.cpu_count()", '0 if sys.platform == "win32" else (2 if few else os.cpu_count())'),
        ("few if few else 4", 'few if few else (0 if sys.platform == "win32" else 4)'),
        ('2 if os.name == "nt" else 8', '0 if os.name == "nt" else 8'),
    ],
)
def test_a_worker_count_may_be_an_expression(tmp_path, before, after):
    source = (
        "import os\nimport sys\nfrom torch.utils.data import DataLoader\n\n\n"
        "def load(rows, few):\n    return DataLoader(rows, num_workers={})\n"
    )
    (tmp_path / "main.py").write_text(source.format(before))
    (tmp_path / "ruff.toml").write_text("line-length = 120\n")
    assert fix_twice(tmp_path, "--platform=windows,linux") == source.format(after)


def test_a_count_of_cores_that_also_sizes_a_pool_is_not_safely_fixed(tmp_path):
    source = clean("""
        import multiprocessing
        from torch.utils.data import DataLoader

        CORES = multiprocessing.cpu_count()

        def load(rows):
            return DataLoader(multiprocessing.Pool(CORES).map(abs, rows), num_workers=CORES)
    """)
    (tmp_path / "main.py").write_text(source)
    assert "--unsafe-fixes" in fix(tmp_path, "--platform=windows")
    assert (tmp_path / "main.py").read_text() == source


def test_a_count_may_serve_loaders_in_several_cells(tmp_path):
    sources = [
        "from torch.utils.data import DataLoader\nWORKERS = 2\ntrain = DataLoader([1], num_workers=WORKERS)",
        "test = DataLoader([2], num_workers=WORKERS, persistent_workers=True)",
    ]
    cells = [{"cell_type": "code", "source": source} for source in sources]
    (tmp_path / "n.ipynb").write_text(json.dumps({"cells": cells, "nbformat": 4}))
    assert "(1 fixed, 0 remaining)" in fix(tmp_path, "--platform=windows")
    assert "persistent_workers=WORKERS > 0" in (tmp_path / "n.ipynb").read_text()


def test_a_global_called_args_is_handed_to_a_process(tmp_path):
    source = clean("""
        from multiprocessing import Process

        def work(n):
            print(n * args)

        if __name__ == "__main__":
            args = 3
            child = Process(target=work, args=(2,))
            child.start()
            child.join()
    """)
    (tmp_path / "main.py").write_text(source)
    assert run_script(tmp_path, fix_twice(tmp_path), "spawn") == "6\n"


@pytest.mark.parametrize(
    ("made", "name"),
    [
        ("get_tokenizer()", "_tokenizer"),
        (
            "monai.data.Dataset([], monai.transforms.Lambdad(keys='label', func=lambda x: x.sum().to(1)))",
            "_transform_label",
        ),
    ],
)
def test_a_lambda_is_named_for_what_it_is_made_as(tmp_path, made, name):
    source = clean(f"""
        import multiprocessing
        import monai

        def get_tokenizer():
            return lambda s: [word.lower() for word in s.split()]

        def main():
            multiprocessing.Pool().apply(print, ({made},))
    """)
    (tmp_path / "main.py").write_text(source)
    assert f"def {name}(" in fix_twice(tmp_path, "--unsafe-fixes")

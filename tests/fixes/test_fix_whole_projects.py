"""What `--fix` writes, and why it holds back, on small projects and with the real analysis."""

import contextlib
import io

import pytest
from fix_support import clean, printed_under_fork, run_script

import mplint
from mplint.fixes import CODEMODS
from mplint.frontends.cli import main

POOL = "from multiprocessing import Pool\n"
MAIN = '\nif __name__ == "__main__":\n    main()\n'


def write(folder, source, **others):
    for name, text in {"main.py": source, **others}.items():
        (folder / name).write_text(clean(text))


def fixed(folder, source, *options, **others):
    write(folder, source, **others)
    with contextlib.redirect_stdout(io.StringIO()):
        main(["--no-cache", "--jobs", "1", "--fix", *options, str(folder)])
    return (folder / "main.py").read_text()


def verdict(folder, code, source, **others):
    write(folder, source, **others)
    [finding] = [finding for finding in mplint.check(folder, cache=False) if finding.code == code]
    return f"{finding.fix.applicability}: {finding.fix.message}" if finding.fix else f"none: {finding.no_fix_reason}"


@pytest.mark.parametrize(
    ("extra", "others", "reason"),
    [
        ("", {}, "safe"),
        ("", {"pyproject.toml": "[project.scripts]\nrun = 'main:run'\n"}, "pyproject.toml names this module"),
        ("", {"start.sh": "gunicorn main:serve\n"}, "start.sh names this module"),
        ("import flask\napp = flask.Flask(__name__)\n", {}, "a server imports"),
        ("import pytest\nif __name__ == '__main__':\n    pytest.main()\n", {}, "a test runner imports"),
        ("def serve():\n    return pool.map(abs, [1])\n", {}, "only an importer calls `serve`"),
    ],
)
def test_module_that_runs_by_import_is_not_safely_guarded(tmp_path, extra, others, reason):
    found = verdict(tmp_path, "MP201", f"{POOL}{extra}pool = Pool(2)\n", **others)
    assert reason in found
    assert found.startswith("safe") == (reason == "safe")


@pytest.mark.parametrize(
    ("setup", "value", "reason"),
    [
        ("lib.configure(fast=True)", "lib.encode(n)", "`lib.configure()` at main.py:3 is not known"),
        ("old = lib.load()", "lib.limit", "`lib.load()` at main.py:3 is not known"),
        ("model = lib.Model()\nscore = model.fit([1])", "model.peak", "`lib.Model()` at main.py:3 is not known"),
    ],
)
def test_step_into_an_unknown_library_that_workers_may_need(tmp_path, setup, value, reason):
    source = f"{POOL}import lib\n{setup}\ndef task(n):\n    return {value}\nPool(2).map(task, [1])\n"
    found = verdict(tmp_path, "MP201", source)
    assert found.startswith("unsafe")
    assert reason in found


def test_training_script_gets_one_guard(tmp_path):
    after = fixed(tmp_path, """
        import argparse, random, torch
        from torch.utils.data import DataLoader, Dataset

        parser = argparse.ArgumentParser()
        parser.add_argument("--size", type=int, default=4)
        args = parser.parse_args()
        print(args)
        torch.manual_seed(1)

        class Rows(Dataset):
            def __getitem__(self, index):
                return torch.rand(args.size) * random.random()

        def initialise(layer):
            torch.nn.init.normal_(layer.weight)

        model = torch.nn.Linear(args.size, 1)
        model.apply(initialise)
        for batch in DataLoader(Rows(), num_workers=2):
            model(batch).sum().backward()
            torch.save(model.state_dict(), "model.pt")
    """)  # fmt: skip
    outside, inside = after.split('if __name__ == "__main__":\n')
    assert "\nargs = parser.parse_args()" in outside
    assert inside.startswith("    print(args)\n    torch.manual_seed(1)\n")


def test_one_initializer_serves_two_pools_and_takes_the_logging_along(tmp_path):
    source = clean("""
        import logging, sys
        from multiprocessing import Pool

        class Config:
            rate = 1

        def task(n):
            logging.info("task %s", n)
            return n * Config.rate * scale

        def main():
            global scale
            logging.basicConfig(level=logging.INFO, stream=sys.stdout)
            scale = 2
            with Pool(1) as pool:
                print(pool.map(task, [1]))
            with Pool(1) as pool:
                print(pool.map(task, [2]))
    """) + MAIN  # fmt: skip
    expected, after = printed_under_fork(tmp_path, source), fixed(tmp_path, source)
    assert (after.count("def _init_worker"), after.count("initializer=_init_worker")) == (1, 2)
    assert run_script(tmp_path, after, "spawn") == expected


@pytest.mark.parametrize(
    ("setting", "pool", "expected"),
    [
        ("rate = 2", "Pool(2)", "safe"),
        ("rate = lib.connect()", "Pool(2)", "may not allow that"),
        ("rate = 2", "Pool(2, print)", "none: the workers have their own `initializer`"),
    ],
)
def test_global_that_is_handed_over(tmp_path, setting, pool, expected):
    body = f"def main():\n    global rate\n    {setting}\n    with {pool} as pool:\n        pool.map(task, [1])\n"
    found = verdict(tmp_path, "MP202", f"{POOL}import lib\ndef task(n):\n    return rate\n{body}{MAIN}")
    assert expected in found
    assert found.startswith("safe") == (expected == "safe")


def test_forked_workers_open_again_what_the_parent_has_opened(tmp_path):
    after = fixed(tmp_path, """
        from torch.utils.data import DataLoader, Dataset

        class Rows(Dataset):
            def __init__(self):
                self.file = None

            def __getitem__(self, index):
                if self.file is None:
                    self.file = open("rows", "rb")
                self.file.seek(index)
                return self.file.read(1)

        if __name__ == "__main__":
            rows = Rows()
            print(rows[0])
            list(DataLoader(rows, num_workers=2))
    """, "--unsafe-fixes")  # fmt: skip
    assert "if self.file is None or self._file_pid != os.getpid():" in after
    assert 'state["file"] = None' in after
    assert mplint.check(tmp_path, cache=False) == []


def test_lazy_handle_is_not_opened_to_be_closed(tmp_path):
    after = fixed(tmp_path, """
        import multiprocessing, os

        class Records:
            def __init__(self, file):
                self.file = open(file)

            def close(self):
                self.file.close()

        if __name__ == "__main__":
            open("words", "w").close()
            records = Records("words")
            os.remove("words")
            child = multiprocessing.Process(target=records.close)
            child.start()
            child.join()
            print(child.exitcode)
    """, "--unsafe-fixes")  # fmt: skip
    assert run_script(tmp_path, after, "spawn") == "0\n"


def test_equal_lambdas_in_two_functions_share_a_helper_within_the_line_length(tmp_path):
    body = "(pool: Pool, rows, the_largest_value):\n    return Pool().map(lambda x: x / the_largest_value, rows)\n"
    settings = {"pyproject.toml": "[tool.black]\nline-length = 79\n"}
    after = fixed(tmp_path, f"{POOL}\n\ndef first{body}\n\ndef second{body}", **settings)
    assert (after.count("def _divide_by_the_largest_value("), after.count("lambda")) == (1, 0)
    assert max(map(len, after.splitlines())) <= 79


def test_annotation_that_only_its_class_can_name(tmp_path):
    after = fixed(tmp_path, """
        import multiprocessing

        class Trainer:
            class Config: ...

            def run(self, config: Config) -> None:
                def work() -> None:
                    print(type(config).__name__)

                child = multiprocessing.Process(target=work)
                child.start()
                child.join()

        if __name__ == "__main__":
            Trainer().run(Trainer.Config())
    """)  # fmt: skip
    assert run_script(tmp_path, after, "spawn") == "Config\n"


@pytest.mark.parametrize(
    "options",
    [
        "persistent_workers=True, prefetch_factor=4",
        "persistent_workers=keep",
        "prefetch_factor=2 * workers",
        "persistent_workers=workers > 0",
    ],
)
@pytest.mark.parametrize("count", ["4", "workers"])
def test_no_option_that_needs_workers_is_left_beside_none(tmp_path, options, count):
    imports = "import sys\nfrom torch.utils.data import DataLoader\n"
    source = f"def load(rows, keep):\n    workers = 4\n    return DataLoader(rows, num_workers={count}, {options})\n"
    after = fixed(tmp_path, imports + source, "--platform=windows,linux", "--unsafe-fixes")
    windows = {"sys": type("sys", (), {"platform": "win32"}), "DataLoader": lambda rows, **given: given}
    exec(after.removeprefix(imports), windows)
    given = windows["load"]([], True)
    assert (given["num_workers"], given.get("persistent_workers", False), given.get("prefetch_factor")) == (
        0,
        False,
        None,
    )


def test_a_tokenizer_setting_does_not_hide_another_scripts_finding(tmp_path):
    body = clean("""
        from multiprocessing import Pool
        from transformers import AutoTokenizer

        def main():
            AutoTokenizer.from_pretrained(".")(["a", "b"])
            Pool(2).map(abs, [1])
    """)
    fixed(tmp_path, body + MAIN, **{"shared.py": body, "requirements.txt": "transformers==4.40\n"})
    assert "shared.py" in [finding.span.path.name for finding in mplint.check(tmp_path, cache=False)]


def test_fix_that_cannot_be_computed_is_reported(tmp_path, monkeypatch):
    def exhausted(job):
        raise MemoryError

    monkeypatch.setattr(f"mplint.fixes.{CODEMODS['MP201']}", exhausted)
    assert (
        verdict(tmp_path, "MP201", f"{POOL}Pool(2)\n")
        == "none: the fix could not be computed: there is too little memory"
    )


def test_a_script_that_runs_a_thousand_functions_is_not_followed(tmp_path):
    steps = "".join(f"def step{n}():\n    return step{n + 1}()\n" for n in range(1_001))
    source = f"{POOL}from steps import step0\nstep0()\npool = Pool(2)\n"
    found = verdict(tmp_path, "MP201", source, **{"steps.py": steps})
    assert found == "none: it may run too much of the project to follow"

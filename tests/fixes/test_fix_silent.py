"""The fixes of MP205, MP508 and MP601, from the source to the grade and the result; and MP401's advice."""

import textwrap

import pytest
from fix_support import run_script

from mplint.driver.analysis import analyse
from mplint.fixes import attach_fixes
from mplint.fixes.editing.splice import apply_edits

POOL = """
if __name__ == "__main__":
    open(os.path.join(OUT, "last"), "w").close()
    with multiprocessing.Pool(1) as pool:
        pool.map(abs, [1])
    print(os.listdir(OUT))
"""
HEAD = 'import multiprocessing\nimport os\nimport shutil\n\nOUT = "out"\n'
CLEAR = "if os.path.exists(OUT):\n    shutil.rmtree(OUT)\nos.makedirs(OUT)\n"
LOADER = "import sys\nfrom torch.utils.data import DataLoader, DistributedSampler, RandomSampler\n"
ON_WINDOWS = '0 if sys.platform == "win32" else 4'


@pytest.fixture
def fixed(make_project):
    def fix(code, source, **files):
        project = make_project({"main.py": source, **{f"{name}.py": text for name, text in files.items()}})
        [finding] = attach_fixes(project, analyse(project, [code]))
        if finding.fix is None:
            return "declined", finding.no_fix_reason
        path = finding.span.path
        after = apply_edits(project.source(path), project.raw(path), finding.fix.edits).decode()
        assert not analyse(make_project(after), [code])
        return finding.fix.applicability, after.replace("\r\n", "\n")

    return fix


def test_a_step_moves_under_the_guard_with_the_folder_that_it_makes(fixed, tmp_path):
    grade, after = fixed("MP205", HEAD + CLEAR + POOL)
    assert (grade, after) == ("safe", HEAD + POOL.replace('__":\n', '__":\n' + textwrap.indent(CLEAR, "    ")))
    assert run_script(tmp_path, after, "spawn") == "['last']\n"


def test_a_step_stays_before_code_that_may_depend_on_it(fixed):
    rest = "BEFORE = os.listdir(OUT)\n" + POOL
    guarded = 'if __name__ == "__main__":\n' + textwrap.indent(CLEAR, "    ")
    assert fixed("MP205", HEAD + CLEAR + rest) == ("safe", HEAD + guarded + rest)


@pytest.mark.parametrize(
    ("step", "files", "grade"),
    [
        pytest.param(CLEAR, {"other": "from main import OUT\n"}, "unsafe", id="the script is imported"),
        pytest.param("def reset():\n    shutil.rmtree(OUT)\nreset()\n", {}, "unsafe", id="a helper"),
        pytest.param("LOG = open('log', 'w')\n", {}, "declined", id="a handle"),
    ],
)
def test_a_step_that_others_may_need(fixed, step, files, grade):
    assert fixed("MP205", HEAD + step + POOL, **files)[0] == grade


def test_a_timestamp_reaches_the_workers(fixed, tmp_path):
    source = """\
        import multiprocessing
        import os
        import uuid

        OUT = "run-" + uuid.uuid4().hex

        def save(name):
            open(os.path.join(OUT, name), "w").close()

        if __name__ == "__main__":
            os.mkdir(OUT)
            with multiprocessing.Pool(1) as pool:
                pool.map(save, ["a"])
            print(os.listdir(OUT))
    """
    grade, after = fixed("MP205", source)
    assert grade == "unsafe"
    assert 'OUT = "run-" + os.environ.setdefault("MAIN_OUT", uuid.uuid4().hex)' in after
    assert run_script(tmp_path, after, "spawn") == "['a']\n"


@pytest.mark.parametrize(
    ("before", "after", "grade"),
    [
        ("num_workers=n, persistent_workers=True", "num_workers=n, persistent_workers=n > 0", "safe"),
        ("num_workers=n, prefetch_factor=4", "num_workers=n, prefetch_factor=4 if n > 0 else None", "safe"),
        (
            f"num_workers={ON_WINDOWS}, persistent_workers=True",
            f'num_workers={ON_WINDOWS}, persistent_workers=sys.platform != "win32"',
            "safe",
        ),
        ("persistent_workers=True, num_workers=0", "num_workers=0", "safe"),
        ("batch_size=2, timeout=5", "batch_size=2", "safe"),
        ("\n    timeout=5,\n    batch_size=2,\n", "\n    batch_size=2,\n", "safe"),
        ("sampler=s, shuffle=True", "sampler=s, shuffle=s is None", "safe"),
        ("sampler=RandomSampler([]), shuffle=True", "sampler=RandomSampler([])", "unsafe"),
    ],
)
def test_an_option_follows_the_other(fixed, before, after, grade):
    long_line = "#" * 110  # so that the result is not wrapped
    head = f"{long_line}\n{LOADER}n = {ON_WINDOWS}\ns = RandomSampler([]) if sys.argv[1:] else None\nDataLoader([],"
    assert fixed("MP508", f"{head} {before})\n") == (grade, f"{head} {after})\n")


@pytest.mark.parametrize("options", ["batch_sampler=[[0]], drop_last=True", "**{'persistent_workers': True}"])
def test_an_option_that_cannot_follow(fixed, options):
    assert fixed("MP508", f"{LOADER}DataLoader([], {options})\n")[0] == "declined"


TRAIN = (
    LOADER
    + """
def train(rows):
    loader = DataLoader(rows, sampler={sampler})
    for epoch in range(3):{told}
        for batch in loader:
            batch.backward()
"""
)


@pytest.mark.parametrize(
    ("sampler", "told"),
    [
        ("DistributedSampler(rows)", "\n        loader.sampler.set_epoch(epoch)"),
        (
            "DistributedSampler(rows) if rows else None",
            '\n        if hasattr(loader.sampler, "set_epoch"):\n            loader.sampler.set_epoch(epoch)',
        ),
    ],
)
def test_the_sampler_is_told(fixed, sampler, told):
    assert fixed("MP601", TRAIN.format(sampler=sampler, told="")) == (
        "unsafe",
        TRAIN.format(sampler=sampler, told=told),
    )


def test_a_loop_without_a_counter(fixed):
    source = TRAIN.format(sampler="DistributedSampler(rows)", told="").replace("for epoch in range(3)", "while True")
    assert fixed("MP601", source) == ("declined", "the loop has no counter to use as the epoch")


@pytest.mark.parametrize(
    ("change", "options", "advised", "not_advised"),
    [
        ("pass", "", "or `persistent_workers=True`", "turn off"),
        ("crops.size = epoch", "", "the dataset changes", "or `persistent_workers=True`"),
        ("pass", ", prefetch_factor=4", "turn off `prefetch_factor`", "the dataset changes"),
    ],
)
def test_the_advice_for_windows_causes_no_other_fault(make_project, change, options, advised, not_advised):
    source = f"""
        from torch.utils.data import DataLoader
        class Crops:
            def __getitem__(self, index):
                return self.size
        def main():
            crops = Crops()
            loader = DataLoader(crops, num_workers=2{options})
            for epoch in range(3):
                {change}
                print(list(loader))
    """
    project = make_project({"main.py": source, "pyproject.toml": "[tool.mplint]\nplatforms = ['windows']\n"})
    [finding] = analyse(project, ["MP401"])
    assert advised in finding.advice
    assert not_advised not in finding.advice

"""After an edit the findings are reused only if the edited file answers the analysis as it did before."""

import random

import pytest

import mplint
from mplint.driver import analysis

FILES = {
    "pyproject.toml": "[tool.mplint]\n",
    "feed.py": (
        "from torch.utils.data import DataLoader\nclass Task:\n    def collator(self):\n        return list\n"
        "    def load(self):\n        return DataLoader([1], num_workers=2, collate_fn=self.collator())\n"
    ),
    "jobs.py": "import multiprocessing\ndef fan_out(work):\n    return multiprocessing.Pool().map(work, [1])\n",
    "other.py": "def area(side):\n    return side * side\n",
}
HARMLESS = ["", "# a note\n", "def volume(side):\n    return side ** 3\n", "import json\nLIMIT = 3\n"]
FAULTY = [
    "import multiprocessing\nmultiprocessing.Pool()\n",
    "import jobs\ndef main():\n    jobs.fan_out(lambda n: n)\n",
    "from jobs import *\ndef main():\n    fan_out(lambda n: n)\n",
    "import feed\nclass Mine(feed.Task):\n    def collator(self):\n        return lambda batch: batch\n",
    "\0",
]
#: The words of the faulty edits, in places where they do nothing.
DECOYS = [
    "# import jobs; jobs.fan_out(f)\n",
    '"""class Mine(feed.Task): def collator"""\n',
    "multiprocessing = Pool = 1\n",
]


@pytest.fixture
def root(make_project, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLINT_CACHE_DIR", str(tmp_path))
    return make_project(FILES).root


@pytest.mark.parametrize("text", HARMLESS)
def test_a_harmless_edit_is_not_analysed(root, text, monkeypatch):
    (root / "main.py").write_text(FAULTY[1])
    before = mplint.check(root)
    (root / "other.py").write_text(text)
    monkeypatch.setattr(analysis.Analyser, "examine", None)
    assert mplint.check(root) == before
    assert [finding.code for finding in before] == ["MP102"]


@pytest.mark.parametrize("tail", ["# a note\n", "def area(side):\n    return side * side + 1\n"])
def test_an_edit_to_what_was_not_read_of_a_file_with_a_boundary_is_not_analysed(root, tail, monkeypatch):
    start = FILES["jobs.py"] + ("def area(side):\n    return side\n" if tail.startswith("#") else "")
    (root / "main.py").write_text(FAULTY[1])
    (root / "jobs.py").write_text(FILES["jobs.py"] + "def area(side):\n    return side\n")
    before = mplint.check(root)
    (root / "jobs.py").write_text(start + tail)
    monkeypatch.setattr(analysis.Analyser, "examine", None)
    assert mplint.check(root) == before != []


@pytest.mark.parametrize(
    ("old", "new", "rows"),
    [("import", "# a note\nimport", [4]), ("lambda n: n", "abs", []), ("import multi", "import dummy as multi", [])],
)
def test_an_edit_that_moves_or_cures_a_finding_is_analysed(root, old, new, rows):
    source = FILES["jobs.py"].replace("map(work", "map(work or (lambda n: n)")
    (root / "jobs.py").write_text(source)
    assert [finding.span.start.row for finding in mplint.check(root)] == [3]
    (root / "jobs.py").write_text(source.replace(old, new))
    assert [finding.span.start.row for finding in mplint.check(root)] == rows


@pytest.mark.parametrize("before", [FILES["other.py"], *DECOYS])
@pytest.mark.parametrize("text", FAULTY)
def test_a_fault_in_a_file_that_did_not_matter_is_found_and_goes_again(root, before, text):
    for contents, count in ((before, 0), (text, 1), (before, 0)):
        (root / "other.py").write_text(contents)
        assert len(mplint.check(root)) == count


def test_a_drive_path_in_a_file_that_did_not_matter(root):
    (root / "main.py").write_text("import config, feed\nif __name__ == '__main__':\n    list(feed.Task().load())\n")
    for folder, codes in (("/data", []), ("D:/data", ["MP401"])):
        (root / "config.py").write_text(f"DATA = '{folder}'\n")
        assert [finding.code for finding in mplint.check(root)] == codes


@pytest.mark.parametrize("seed", range(3))
def test_cached_equals_fresh_in_a_large_project(root, seed):
    rng = random.Random(seed)
    (root / "weights.py").write_text("# " + "padding " * 70_000)
    for name in "abc":
        (root / f"{name}.py").write_text("")
    for _ in range(15):
        parts = rng.sample([*HARMLESS, *DECOYS, *DECOYS, *FAULTY[:-1]], rng.randrange(3))
        (root / f"{rng.choice('abc')}.py").write_text("".join(parts))
        assert mplint.check(root) == mplint.check(root, cache=False)


def test_only_the_part_that_was_edited_is_analysed_again(root, monkeypatch):
    (root / "main.py").write_text(FAULTY[1])
    mplint.check(root)
    examined, examine = [], analysis.Analyser.examine
    monkeypatch.setattr(analysis.Analyser, "examine", lambda *args: examined.append(args[1]) or examine(*args))
    (root / "feed.py").write_text(FILES["feed.py"].replace("return list", "return lambda batch: batch"))
    assert [finding.span.path.name for finding in mplint.check(root)] == ["feed.py", "main.py"]
    assert [[path.name for path in part.code_files] for part in examined] == [["feed.py"]]

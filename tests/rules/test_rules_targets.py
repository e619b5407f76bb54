"""When to speak: start methods, platforms, worker counts, presumed datasets and notebooks."""

import json

import pytest
from rule_twins import platforms, twins

from mplint.driver.analysis import analyse

COLLATE = """
    def _train(workers):
        collate = lambda rows: rows  # expect: MP102
        return list(DataLoader(range(9), num_workers=workers, collate_fn=collate))
    if __name__ == "__main__":
        _train(4)
    """
OLD_LINUX = platforms("linux") | {".python-version": "3.12\n"}


def collate_if(test):
    return "collate_fn=collate", f"collate_fn=collate if {test} else None"


CASES = [
    *twins(
        "worker count",
        COLLATE,
        loud={
            "command line": ("_train(4)", "_train(int(sys.argv[1]))"),
            "unresolved": ("_train(4)", "_train(vendor.config.workers)"),
            "cpu_count": ("_train(4)", "_train(os.cpu_count())"),
            "one of two callers": ("_train(4)", "_train(0); _train(2)"),
            "public parameter": ("_train(workers)", "train(workers=0)", "_train(4)", "pass"),
            "a visible dict": ("num_workers=workers", "**{'num_workers': workers}"),
            "only with workers": collate_if("workers > 0"),
        },
        quiet={
            "zero": ("_train(4)", "_train(0)"),
            "hidden in **kwargs": ("num_workers=workers", "**vendor.options()"),
            "copied": (
                "=workers",
                "=vendor.loader().num_workers",
                "_train(workers)",
                "_train(other: DataLoader)",
                "vendor.loader()",
                "other",
                "_train(4)",
                "_train(vendor.loader())",
            ),
            "copied by getattr": (
                "num_workers=workers",
                "**{k: getattr(vendor.loader, k) for k in ('batch_size', 'num_workers')}",
            ),
            "only without workers": collate_if("workers == 0"),
            "not workers": collate_if("not workers"),
            "the user's choice, tested": (*collate_if("workers < 1"), "_train(4)", "_train(int(sys.argv[1]))"),
        },
    ),
    *twins(
        "start method",
        COLLATE,
        loud={
            "spawn on old Linux": (OLD_LINUX, "    _train(4)", "    mp.set_start_method('spawn')\n    _train(4)"),
            "a spawn context on old Linux": (
                OLD_LINUX,
                "=workers",
                "=workers, multiprocessing_context=mp.get_context('spawn')",
            ),
            "a spawned child spawns": (
                OLD_LINUX,
                "_train(4)",
                "torch.multiprocessing.spawn(_train, nprocs=2)",
                "=workers",
                "=2",
            ),
            "another script forks": {"other.py": "if __name__ == '__main__':\n    mp.set_start_method('fork')\n"},
            "off on Windows only": ("_train(4)", "_train(0 if sys.platform == 'win32' else 4)"),
        },
        quiet={
            "old Linux": OLD_LINUX,
            "set to fork": ("    _train(4)", "    mp.set_start_method('fork')\n    _train(4)"),
            "a fork context": ("=workers", "=workers, multiprocessing_context=mp.get_context('fork')"),
            "only under fork": collate_if("mp.get_start_method() == 'fork'"),
            "only on old Linux": (*collate_if("sys.platform.startswith('linux')"), {".python-version": "3.12\n"}),
            "off on the only platform": (platforms("windows"), "_train(4)", "_train(0 if os.name == 'nt' else 4)"),
            "NCCL on an old Python": (
                "    _train(4)",
                "    torch.distributed.init_process_group('nccl')\n    _train(4)",
                {".python-version": "3.12\n"},
            ),
        },
    ),
    *twins(
        "presumed dataset",
        {
            "corpus.py": """
        class Corpus(Dataset):
            def __init__(self):
                self.clean = lambda text: text.lower()  # expect: MP102
        """
        },
        loud={
            "handed to a library": {"main.py": "from corpus import Corpus\nvendor.fit(Corpus())\n"},
            "one of two loaders has workers": {
                "main.py": "from corpus import Corpus\ndata = Corpus()\n"
                "DataLoader(data)\nDataLoader(data, num_workers=2)\n"
            },
        },
        quiet={
            "no dataset": ("Corpus(Dataset)", "Corpus"),
            "private and unused": ("class Corpus", "class _Corpus"),
            "its loader has no workers": {"main.py": "from corpus import Corpus\nDataLoader(Corpus())\n"},
            "the project's loaders fork": {
                "main.py": "import corpus\ndef load(data):\n"
                "    return DataLoader(data, num_workers=2, multiprocessing_context='fork')\n"
            },
        },
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_targets(files, select, assert_findings):
    assert_findings(files, select)


@pytest.mark.parametrize(("backend", "on_windows"), [("nccl", False), ("gloo", True)])
def test_code_that_needs_nccl_is_linux_code(backend, on_windows, assert_findings):
    [finding] = assert_findings(f"""
        import torch
        def train(rows):
            torch.distributed.init_process_group(backend="{backend}")
            return torch.utils.data.DataLoader(rows, num_workers=2, collate_fn=lambda b: b)  # expect: MP102
        """)
    assert "3.14" in finding.fails
    assert ("Windows" in finding.fails) == on_windows


def test_one_finding_for_an_origin_with_a_trace_to_a_boundary(assert_findings):
    [finding] = assert_findings(
        {
            "steps.py": "step = lambda x: x  # expect: MP102\n",
            "main.py": """\
            from multiprocessing import Pool
            from steps import step
            def run(rows):
                return Pool().map(step, rows), Pool().map(step, rows[::-1])
            """,
        }
    )
    assert (finding.boundary.path.name, finding.boundary.start.row) == ("main.py", 4)
    assert finding.trace[-1].span.path.name == "main.py"
    assert finding.advice


@pytest.mark.parametrize(
    ("pool", "settings", "is_reported"),
    [
        pytest.param("mp.Pool()", {}, False, id="taken to fork"),
        pytest.param("mp.get_context('spawn').Pool()", {}, True, id="asks for spawn"),
        pytest.param("mp.Pool()", platforms("macos"), True, id="platforms"),
        pytest.param("mp.Pool()", {".python-version": "3.14\n"}, True, id="Python 3.14"),
        pytest.param("mp.get_context('fork').Pool()", platforms("macos"), False, id="asks for fork"),
    ],
)
def test_notebook_needs_no_guard_but_cannot_be_imported(pool, settings, is_reported, make_project):
    sources = [
        "%matplotlib inline\nimport multiprocessing as mp",
        "!ls\ndef square(x):\n    return x * x",
        f"{pool}.map(square, [1])",
    ]
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": source} for source in sources]
    project = make_project({"explore.ipynb": json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}), **settings})
    found = [(f.code, f.span.cell, f.span.start.row) for f in analyse(project, ["MP001", "MP105", "MP201"])]
    assert found == ([("MP105", 2, 2)] if is_reported else [])

"""MP401 and MP402: code that is meant for Windows."""

import pytest
from rule_twins import classifier, platforms, twins

TRAIN = """
    def main():
        workers = 4  # expect: MP401
        for batch in DataLoader(range(99), num_workers=workers):
            print(batch)
    if __name__ == "__main__":
        main()
    """
NO_SETTINGS = {"pyproject.toml": ""}
SKIP = "pytest.mark.skipif(os.name == 'nt', reason='no')"

CASES = [
    *twins(
        "platforms",
        {"train.py": TRAIN, **platforms("windows", "linux")},
        loud={"the only classifier": classifier("Microsoft :: Windows")},
        quiet={
            "no evidence": NO_SETTINGS,
            "OS Independent": classifier("OS Independent"),
            "zero": ("= 4", "= 0"),
            "platform test": ("= 4", "= 0 if sys.platform == 'win32' else 4"),
            "os.name": ("= 4", "= 4 if os.name != 'nt' else 0"),
            "no concrete count": ("= 4", "= vendor.workers()"),
        },
    ),
    *twins(
        "launcher",
        {"train.py": TRAIN, "go.bat": "python train.py\n"},
        quiet={
            "shell twin": {"go.sh": "python train.py\n"},
            "runs something else": ("python train.py", "sphinx-build docs out"),
            "persistent_workers": ("=workers", "=workers, persistent_workers=True"),
            "explicit platforms": platforms("linux"),
            "freeze_support": ("    main()", "    mp.freeze_support()\n    main()"),
            "pins spawn": ("    main()", "    mp.set_start_method('spawn')\n    main()"),
        },
    ),
    *twins("drive letter", {"train.py": TRAIN + "ROOT = 'D:/scans/train'\n"}, quiet={"POSIX path": ("D:/", "/")}),
    *twins(
        "Windows branch",
        """
        def batches(rows):
            workers = 0
            if sys.platform == "win32":
                workers = 2  # expect: MP401
            return DataLoader(rows, num_workers=workers)
        """,
        quiet={"another system": ("win32", "linux")},
    ),
    *twins(
        "config file",
        {"conf/base.yaml": "data:\n  num_workers: 8  # expect: MP401\n", "main.py": "", **platforms("windows")},
        quiet={"zero": (": 8", ": 0"), "another key": ("num_workers", "num_layers"), "no evidence": NO_SETTINGS},
    ),
    *twins(
        "fork context",
        {
            "kit/__init__.py": "",
            "kit/parallel.py": """
        def context():
            return mp.get_context("fork")  # expect: MP402
        """,
            **classifier("OS Independent"),
        },
        loud={
            "os.fork": ('mp.get_context("fork")', "os.fork()"),
            "forkserver": ('"fork"', '"forkserver"'),
            "platforms": platforms("windows"),
        },
        quiet={
            "nothing declared": NO_SETTINGS,
            "Linux declared": classifier("POSIX :: Linux"),
            "spawn": ('"fork"', '"spawn"'),
            "platform test": ("    return", "    if sys.platform == 'win32':\n        return mp\n    return"),
            "hasattr": ("    return", "    if hasattr(os, 'fork'):\n        return"),
            "try": (
                '    return mp.get_context("fork")',
                '    try:\n        return mp.get_context("fork")\n    except ValueError:\n        return mp',
            ),
            "tested by the only caller": (
                "def context",
                "def pick():\n    return mp if os.name == 'nt' else _context()\ndef _context",
            ),
            "the caller chooses": ('("fork")', "(method)", "context():", "context(method='fork'):"),
        },
    ),
    *twins(
        "fork in a test",
        {
            "test_kit.py": """
        import pytest, unittest
        from marks import RunIf, posix_only
        # module
        def child():
            return os.fork()  # expect: MP402
        # class
        class TestKit:
            # method
            def test_child(self):
                assert child() >= 0
        """,
            **classifier("OS Independent"),
        },
        loud={
            "skipped elsewhere": ("# method", "@pytest.mark.skipif(sys.platform == 'darwin', reason='slow')"),
            "for Windows alone": ("# method", "@unittest.skipUnless(os.name == 'nt', 'drives')"),
            "skipped for another cause": ("# method", "@pytest.mark.skipif(vendor.is_old(), reason='old')"),
            "another mark": ("# module", "pytestmark = pytest.mark.slow"),
            "a parameter that names fork": ("# method", "@pytest.mark.parametrize('method', ['fork'])"),
            "also run at import": ("# module", f"pytestmark = {SKIP}", "# class", "child()"),
        },
        quiet={
            "method": ("# method", f"@{SKIP}"),
            "class": ("# class", "@unittest.skipUnless(hasattr(os, 'fork'), 'no')"),
            "module": ("# module", f"pytestmark = {SKIP}"),
            "list of marks": ("# module", f"pytestmark = [pytest.mark.slow, {SKIP}]"),
            "mark in a variable": ("# module", f"picky = {SKIP}", "# method", "@picky"),
            "condition as text": ("# method", "@pytest.mark.skipif('sys.platform == \"win32\"')"),
            "undecided platform test": ("# method", "@unittest.skipIf(vendor.IS_WINDOWS, 'no')"),
            "the project's own mark": ("# method", "@posix_only"),
            "the project's own option": ("# method", "@RunIf(skip_windows=True)"),
        },
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_windows(files, select, assert_findings):
    assert_findings(files, select)

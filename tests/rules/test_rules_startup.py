"""MP201 to MP204: what happens when a worker starts."""

import pytest
from rule_twins import twins

GUARD = 'if __name__ == "__main__":'

CASES = [
    *twins(
        "loop at import",
        """
        batches = DataLoader(range(64), batch_size=8, num_workers=2)
        for batch in batches: print(batch)  # expect: MP201
        """,
        quiet={
            "iterated under the guard": ("for batch", f"{GUARD}\n    for batch"),
            "no workers": ("=2", "=0"),
            "only measured": ("for batch in batches: print(batch)", "print(len(batches))"),
            "fork": ("=2", "=2, multiprocessing_context='fork'"),
        },
    ),
    *twins(
        "pool behind two calls",
        {
            "features.py": """
        def extract(paths):
            with mp.Pool() as pool:
                return pool.map(len, paths)
        """,
            "main.py": """
        from features import extract
        def main():
            print(extract(["a.wav"]))
        main()  # expect: MP201
        """,
        },
        quiet={
            "guarded": ("\nmain()", f"\n{GUARD}\n    main()"),
            "threads": ("mp.Pool", "ThreadPool"),
            "reversed guard": ("\nmain()", "\nif '__main__' == __name__:\n    main()"),
            "in a package's main": {
                "main.py": "",
                "tool/__init__.py": "",
                "tool/__main__.py": "from features import extract\nextract(['a'])\n",
            },
        },
    ),
    *twins(
        "joblib at import",
        """
        from joblib import Parallel, delayed
        sizes = Parallel(n_jobs=2, backend="multiprocessing")(delayed(len)(w) for w in "ab")  # expect: MP201
        """,
        quiet={"loky": (', backend="multiprocessing"', "")},
    ),
    *twins(
        "global set in main",
        """
        THRESHOLD = 0.5
        def keep(score):
            return score > THRESHOLD
        def configure(value):
            global THRESHOLD
            THRESHOLD = value  # expect: MP202
        def main():
            configure(0.9)
            with mp.Pool(4) as pool:
                print(pool.map(keep, [0.7]))
        if __name__ == "__main__":
            main()
        """,
        quiet={
            "initializer": ("Pool(4)", "Pool(4, initializer=configure, initargs=(0.9,))"),
            "set at import": ("    configure(0.9)\n", "", "def main", "configure(float(sys.argv[1]))\ndef main"),
            "never read by the worker": ("score > THRESHOLD", "score > 0"),
            "fork": ("mp.Pool", "mp.get_context('fork').Pool"),
        },
    ),
    *twins(
        "arguments under the guard",
        """
        def render(frame):
            return frame * args.scale
        if __name__ == "__main__":
            args = argparse.ArgumentParser().parse_args()  # expect: MP202
            with mp.Pool() as pool: pool.map(render, range(9))
        """,
        quiet={
            "parsed at import": (
                f"{GUARD}\n    args = argparse.ArgumentParser().parse_args()",
                f"args = argparse.ArgumentParser().parse_args()\n{GUARD}",
            ),
            "cloudpickle sends it": (
                "def render",
                "from joblib import Parallel, delayed\ndef render",
                "with mp.Pool() as pool: pool.map(render, range(9))",
                "Parallel(2)(delayed(render)(f) for f in range(9))",
            ),
        },
    ),
    *twins(
        "model cache",
        """
        _model = None
        def load():
            global _model
            _model = vendor.load("small")  # expect: MP202
        def tag(text):
            return _model(text)
        if __name__ == "__main__":
            load()
            with mp.Pool() as pool:
                pool.map(tag, ["a"])
        """,
        quiet={
            "filled on a miss": (
                "    return _model(text)",
                "    if _model is None:\n        load()\n    return _model(text)",
            )
        },
    ),
    *twins(
        "dataset global",
        """
        ROOT = None
        def set_root(worker=None):
            global ROOT
            ROOT = "/data"  # expect: MP202
        class Clips(Dataset):
            def __getitem__(self, i):
                return f"{ROOT}/{i}"
        if __name__ == "__main__":
            set_root()
            list(DataLoader(Clips(), num_workers=2))
        """,
        quiet={"worker_init_fn": ("=2", "=2, worker_init_fn=set_root")},
    ),
    *twins(
        "logging",
        """
        log = logging.getLogger(__name__)
        def convert(path):
            log.info("converting %s", path)
        if __name__ == "__main__":
            logging.basicConfig(level=logging.INFO)  # expect: MP202
            with mp.Pool() as pool: pool.map(convert, ["a"])
        """,
        quiet={
            "configured at import": (
                "    logging.basicConfig(level=logging.INFO)",
                "",
                "log = ",
                "logging.basicConfig(level=logging.INFO)\nlog = ",
            ),
            "loader workers": (
                'with mp.Pool() as pool: pool.map(convert, ["a"])',
                "list(DataLoader(['a'], num_workers=2, collate_fn=convert))",
            ),
        },
    ),
    *twins(
        "start method at import",
        """
        mp.set_start_method("spawn")  # expect: MP203
        if __name__ == "__main__":
            mp.Process(target=print).start()
        """,
        loud={
            "torch": ("mp.set_", "torch.multiprocessing.set_"),
            "force=False": ('"spawn"', '"spawn", force=False'),
            "fork in an imported module": ('"spawn"', '"fork"', {"app.py": "import main\n"}),
        },
        quiet={
            "force": ('"spawn"', '"spawn", force=True'),
            "fork in a script": ('"spawn"', '"fork"'),
            "guarded": ("mp.set_", f"{GUARD}\n    mp.set_"),
            "asks first": ("mp.set_", "if mp.get_start_method(allow_none=True) is None:\n    mp.set_"),
            "try": (
                'mp.set_start_method("spawn")',
                'try:\n    mp.set_start_method("spawn")\nexcept RuntimeError:\n    pass',
            ),
        },
    ),
    *twins(
        "start method twice",
        """
        def train():
            mp.set_start_method("spawn")  # expect: MP203
        if __name__ == "__main__":
            mp.set_start_method("forkserver")
            train()
        """,
        quiet={"forced": ('"spawn"', '"spawn", force=True'), "never called": ("    train()\n", "")},
    ),
    *twins(
        "sweep",
        """
        def trial(rate):
            batches = DataLoader(range(9), num_workers=2)  # expect: MP204
            return sum(rate * batch for batch in batches)
        def sweep():
            with mp.Pool(3) as pool:
                return list(pool.map(trial, [0.1, 0.01]))
        """,
        quiet={
            "executor": ("mp.Pool", "ProcessPoolExecutor"),
            "threads": ("mp.Pool", "ThreadPool"),
            "no workers": ("=2", "=0"),
            "asks whether it is a daemon": ("=2", "=0 if mp.current_process().daemon else 2"),
            "asks in a branch": (
                "=2",
                "=n",
                "    batches =",
                "    n = 2\n    if mp.current_process().daemon:\n        n = 0\n    batches =",
            ),
            "multiprocess outside": ("def trial", "import multiprocess\ndef trial", "mp.Pool", "multiprocess.Pool"),
        },
    ),
    *twins(
        "daemon process",
        """
        def serve():
            with mp.Pool(2) as pool:  # expect: MP204
                pool.map(abs, [1])
        def start():
            mp.Process(target=serve, daemon=True).start()
        """,
        quiet={"not a daemon": (", daemon=True", ""), "threads inside": ("mp.Pool", "ThreadPool")},
    ),
    *twins(
        "executor at import",
        """
        pool = ProcessPoolExecutor(2)
        print(pool.submit(abs, 1).result())  # expect: MP201
        """,
        quiet={
            "only built at import": ("print(", f"{GUARD}\n    print("),
            "in a test": ("print(", "def test_abs():\n    print("),
            "only in the main process": ("print(", "if mp.current_process().name == 'MainProcess':\n    print("),
        },
    ),
    *twins(
        "table filled in main",
        """
        LABELS = {}
        def lookup(name):
            return LABELS[name]
        def main():
            LABELS["cat"] = 0  # expect: MP202
            with mp.Pool() as pool:
                pool.map(lookup, ["cat"])
        """,
        loud={"update": ('["cat"] = 0', ".update(cat=0)")},
        quiet={
            "a local of that name": ('LABELS["cat"] = 0', 'LABELS = {"cat": 0}'),
            "environment": ("LABELS[", "os.environ[", "= 0", "= '0'"),
            "memo": (
                "    return LABELS",
                "    if name not in LABELS:\n        LABELS[name] = len(name)\n    return LABELS",
            ),
            "after the pool": ('    LABELS["cat"] = 0', "", '["cat"])\n', '["cat"])\n    LABELS["cat"] = 0\n'),
        },
    ),
    *twins(
        "set by each branch",
        """
        def main(gpu):
            if gpu:
                mp.set_start_method("spawn")
            mp.set_start_method("fork")  # expect: MP203
        if __name__ == "__main__":
            main(True)
        """,
        quiet={"else": ('    mp.set_start_method("fork")', '    else:\n        mp.set_start_method("fork")')},
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_startup(files, select, assert_findings):
    assert_findings(files, select)

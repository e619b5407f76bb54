"""Values and pools behind wrappers, and attributes that are gone by the time workers start."""

import pytest
from rule_twins import twins

CASES = [
    *twins(
        "pool in a context manager",
        """
        import contextlib
        def score(rows):
            with contextlib.closing(mp.Pool(2)) as pool:
                return pool.map(lambda row: row, rows)  # expect: MP102
        """,
        loud={
            "an exit stack": (
                "contextlib.closing(mp.Pool(2)) as pool:",
                "contextlib.ExitStack() as stack:\n        pool = stack.enter_context(mp.Pool(2))",
            )
        },
        quiet={"threads": ("mp.Pool(2)", "ThreadPool(2)")},
    ),
    *twins(
        "subclass of a context's Process",
        """
        context = mp.get_context("spawn")
        class Recorder(context.Process):
            def __init__(self):
                super().__init__()
                self.lock = threading.Lock()  # expect: MP104
        if __name__ == "__main__":
            Recorder().start()
        """,
        quiet={"fork": ('"spawn"', '"fork"')},
    ),
    *twins(
        "store through the loader",
        """
        class Tiles: ...
        def train():
            loader = DataLoader(Tiles(), num_workers=1)
            loader.dataset.transform = lambda tile: tile  # expect: MP102
            return list(loader)
        """,
        quiet={"on the loader": ("loader.dataset.transform", "loader.transform")},
    ),
    *twins(
        "handle that the constructor closes",
        """
        class Lines(Dataset):
            def __init__(self):
                self._open()
                self.count = len(self.file.readlines())
                self._close()
            def _open(self):
                self.file = open("lines.txt")  # expect: MP104, MP503
            def _close(self):
                self.file.close()
            def __getitem__(self, index):
                if self.file is None:
                    self._open()
                return self.file.readline()
        def train():
            return list(DataLoader(Lines(), num_workers=2))
        """,
        quiet={
            "set to None": ("self.file.close()", "self.file = None"),
            "deleted": ("self.file.close()", "del self.file"),
        },
    ),
    *twins(
        "cached property",
        """
        class Lines(Dataset):
            @functools.cached_property
            def file(self):
                return open("lines.txt")  # expect: MP104
            def __len__(self):
                return len(self.file.readlines())
            def __getitem__(self, index):
                return self.file.readline()
        def train():
            return list(DataLoader(Lines(), num_workers=1, shuffle=True))
        """,
        quiet={"only the worker reads it": ("len(self.file.readlines())", "9")},
    ),
    *twins(
        "count that is capped",
        """
        class Lines(IterableDataset):
            def __iter__(self):  # expect: MP505
                yield from range(9)
        def load(workers):
            if workers > 8:
                workers = 8
            return DataLoader(Lines(), num_workers=workers)
        """,
        quiet={"at one": ("8", "1")},
    ),
    *twins(
        "count from options that may be given",
        """
        def train(options=None):
            if options is None:
                options = argparse.ArgumentParser().parse_args()
            return DataLoader(range(9), num_workers=options.workers, collate_fn=lambda b: b)  # expect: MP102
        if __name__ == "__main__":
            train()
        """,
        quiet={"turned off": ("options.workers", "0")},
    ),
    *twins(
        "NCCL set up by a helper's helper",
        {
            ".python-version": "3.10\n",
            "main.py": """
                def connect(rank):
                    if rank < 0:
                        raise ValueError(rank)
                    torch.distributed.init_process_group("gloo")
                def prepare(rank):
                    connect(rank)
                def train(rank):
                    prepare(rank)
                    return DataLoader(range(9), num_workers=2, collate_fn=lambda b: b)  # expect: MP102
            """,
        },
        loud={"only sometimes": ('"gloo"', '"nccl"', "raise ValueError(rank)", "return")},
        quiet={"always": ('"gloo"', '"nccl"')},
    ),
    *twins(
        "buffer filled from a model",
        """
        class Features(Dataset):
            def __init__(self):
                encoder = nn.Linear(1, 1)
                self.rows = torch.zeros(4, 1)
                for index in range(4):
                    self.rows[index] = encoder(torch.ones(1))  # expect: MP301
            def __getitem__(self, index):
                return index
        """,
        quiet={"detached": ("torch.ones(1))", "torch.ones(1)).detach()")},
    ),
    *twins(
        "weight_norm",
        """
        class Vocoder(nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = nn.utils.weight_norm(nn.Linear(1, 1))  # expect: MP301
        def train():
            model = Vocoder()
            torch.multiprocessing.spawn(print, args=(model,))
        """,
        quiet={"removed": ("model = Vocoder()", "model = Vocoder(); nn.utils.remove_weight_norm(model.layer)")},
    ),
    *twins(
        "member of a local enum",
        """
        import enum
        def run():
            class Mode(enum.Enum):  # expect: MP103
                FAST = 1
            mp.Pool().map(print, [Mode.FAST])
        """,
        quiet={"its value": ("[Mode.FAST]", "[Mode.FAST.value]")},
    ),
    *twins(
        "lazy filter",
        """
        class Rows(Dataset):
            def __init__(self, rows):
                self.rows = filter(lambda row: row, rows)  # expect: MP102
        """,
        quiet={"made a list": ("filter(lambda row: row, rows)", "list(filter(lambda row: row, rows))")},
    ),
    *twins(
        "dataset made by another dataset",
        """
        class Buffer(IterableDataset):
            def __init__(self, rows):
                self.rows = rows
        class Stream(IterableDataset):
            def buffered(self):
                return Buffer(row for row in range(9))  # expect: MP104
        """,
        quiet={"in its worker": ("def buffered", "def __iter__")},
    ),
    *twins(
        "factory of a factory",
        """
        def tally():
            table = defaultdict(
                lambda: defaultdict(  # expect: MP102
                    lambda: 0  # expect: MP102
                )
            )
            table["a"]["b"] += 1
            return mp.Pool().map(print, [table])
        """,
        quiet={"threads": ("mp.Pool()", "ThreadPool()")},
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_wrappers(files, select, assert_findings):
    assert_findings(files, select)


def test_a_declared_boundary_may_be_the_projects_own(assert_findings):
    assert_findings(
        {
            "pyproject.toml": '[[tool.mplint.boundary]]\ncall = "farm.send"\nparams = ["job"]\nsends = ["job"]\n',
            "farm.py": "def send(job): ...\n",
            "main.py": "from farm import send\nsend(lambda: 1)  # expect: MP102\n",
        }
    )


def test_a_lambda_is_not_crowded_out_by_other_values(assert_findings):
    functions = "".join(f"def job{n}(x): ...\n" for n in range(120))
    jobs = ", ".join(f"job{n}" for n in range(120))
    assert_findings(
        f"import multiprocessing\n{functions}def run():\n"
        f"    for job in [{jobs}, lambda x: x]:  # expect: MP102\n"
        "        multiprocessing.Pool().map(job, [1])\n"
    )


def test_the_last_of_many_overrides_is_found(assert_findings):
    overrides = "".join(f"class Task{n}(Task):\n    def job(self): return abs\n" for n in range(120))
    assert_findings(
        "import multiprocessing\nclass Task:\n    def run(self): multiprocessing.Pool().map(self.job(), [1])\n"
        f"{overrides}class Last(Task):\n    def job(self): return lambda x: x  # expect: MP102\n"
    )

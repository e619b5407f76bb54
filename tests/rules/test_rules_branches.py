"""Branches that keep a program from its fault, as people write them."""

import pytest
from rule_twins import classifier, twins

CASES = [
    *twins(
        "a pool for several jobs",
        """
        import platform
        def work(n):
            return shared[n]
        class Finder:
            def __init__(self, jobs):
                system = platform.system()
                self.jobs = 1 if system == "Java" else jobs
            def run(self, rows):
                if self.jobs != 1:
                    global shared
                    shared = rows  # expect: MP202
                    mp.get_context("spawn" if os.name == "nt" else "fork").Pool(self.jobs).map(work, [1])
        """,
        quiet={
            "which a variable keeps from Windows": ('"Java"', '"Windows"'),
            "in lower case": ('"Java"', '"windows"', "system()", "system().lower()"),
        },
    ),
    *twins(
        "a global for the workers",
        """
        def work(own):
            return shared if own is None else own
        def run(rows, jobs):
            is_shared = jobs == 2 or (sys.platform == "linux" and sys.version_info < (3, 14))
            if is_shared:
                global shared
                shared = rows  # expect: MP202
            if jobs > 1:
                mp.Pool(jobs).map(work, [None if is_shared else rows])
        """,
        quiet={"only with fork or one job": ("jobs == 2", "jobs == 1")},
    ),
    *twins(
        "a global that either branch sets",
        """
        def work(n):
            return shared[n]
        def run(rows, jobs):
            global shared
            if jobs == 1:
                shared = rows
            else:
                shared = list(rows)  # expect: MP202
            if jobs > 1:
                mp.Pool(jobs).map(work, [0])
        """,
        quiet={"for threads": ("mp.Pool", "ThreadPool")},
    ),
    *twins(
        "processes for several environments",
        """
        def make(count):
            envs = [dict(seed=seed) for seed in range(count)]
            if len(envs) > 1:
                mp.Pool().map(print, envs)
        make(2)  # expect: MP201
        """,
        loud={"in two loops": ("make(2)", "make(1)", "range(count)", "range(count) for _ in range(2)")},
        quiet={"and there is one": ("make(2)", "make(1)")},
    ),
    *twins(
        "a model that a function keeps on itself",
        """
        def get_model():
            if not hasattr(get_model, "other"):
                get_model.kept = nn.Linear(2, 2).cuda()  # expect: MP302
            return get_model.kept
        class Rows(Dataset):
            def __getitem__(self, index):
                return len(str(get_model()))
        def main():
            get_model()
            list(DataLoader(Rows(), num_workers=2))
        """,
        quiet={"once": ('"other"', '"kept"')},
    ),
    *twins(
        "options that a worker reads",
        """
        def work(name):
            if name != "cifar":
                print("no {}".format(args.name))
        if __name__ == "__main__":
            args = vendor.parse()  # expect: MP202
            mp.Pool().map(work, vendor.names())
        """,
        quiet={"only to word an error": ("print(", "raise ValueError(")},
    ),
    *twins(
        "tasks for mmengine",
        """
        import mmengine
        def main():
            mmengine.track_parallel_progress(print, [(n for n in range(3)), 3], 2)  # expect: MP104
        """,
        quiet={"with their number": ("[(n", "((n", "3]", "3)")},
    ),
    *twins(
        "a hook for forks",
        {
            **classifier("Microsoft :: Windows"),
            "main.py": """
            import contextlib
            with contextlib.nullcontext(AttributeError):
                os.register_at_fork(after_in_child=print)  # expect: MP402
            """,
        },
        quiet={"whose absence is suppressed": ("nullcontext", "suppress")},
    ),
    *twins(
        "a module that is wrapped",
        """
        class Trainer:
            def __init__(self):
                self.encoder = nn.Linear(2, 2)
                self.wrapped = nn.parallel.DistributedDataParallel(self.encoder, device_ids=[0])
            def step(self, batch):
                self.encoder(batch).sum().backward()  # expect: MP603
        def main(batch):
            trainer = Trainer()
            trainer.step(batch)
        """,
        quiet={"and put back by name": ("self.wrapped = ", "setattr(self, vendor.name, ", "[0])", "[0]))")},
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_branches(files, select, assert_findings):
    assert_findings(files, select)

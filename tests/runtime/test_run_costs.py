"""`mplint run` says what crossing costs."""

import re

import pytest
from run_support import FORKSERVER, diagnosis, posix_only

POOL = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
class Index:
    def __init__(self, size):
        self.name = "small"
        self.table = bytes(size)
        self.parts = {"words": bytes(size // 2), "owner": self}
    def look_up(self, key):
        return key
if __name__ == "__main__":
    """


def lines(done):
    assert done.returncode == 0, done.stderr
    return [" ".join(line.split()) for line in re.sub(r"\d+\.\d\d s", "T s", diagnosis(done)).splitlines()]


@pytest.mark.parametrize("method", [pytest.param("spawn", marks=pytest.mark.windows), FORKSERVER])
def test_what_each_worker_is_sent_as_it_starts(run, method):
    statement = "with multiprocessing.Pool(2, id, [Index(2_000_000)]) as pool: pool.apply(int)"
    assert lines(run(POOL + statement, "--start-method", method, "main.py"))[:5] == [
        "mplint run: what crossing cost",
        f"Pool, at main.py:11 {statement}",
        "2 workers, each: 3.0 MB pickled, T s to start",
        "2.0 MB initargs[0].table",
        "1.0 MB initargs[0].parts['words']",
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "with multiprocessing.Pool(1) as pool: pool.map(Index(1_000_000).look_up, range(4), chunksize=1)",
        "with ProcessPoolExecutor(1) as pool: list(pool.map(Index(1_000_000).look_up, range(4)))",
    ],
    ids=["Pool", "executor"],
)
def test_what_each_task_takes_along(run, statement):
    assert lines(run(POOL + statement))[-3:] == [
        "4 tasks, each: 1.5 MB pickled; 6.0 MB in all",
        "1.0 MB func.__self__.table",
        "500.0 kB func.__self__.parts['words']",
    ]


def test_what_joblib_sends(run):
    pytest.importorskip("joblib")
    statement = "import joblib as j; j.Parallel(2, batch_size=1)([j.delayed(Index(1_000_000).look_up)(0)] * 4)"
    _, title, workers, *tasks = lines(run(POOL + statement))
    assert title == f"joblib (loky), at main.py:11 {statement}"
    assert workers.startswith("2 workers, each: ")
    assert tasks == [
        "4 tasks, each: 1.5 MB pickled; 6.0 MB in all",
        "1.0 MB func.__self__.table",
        "500.0 kB func.__self__.parts['words']",
    ]


def test_a_light_crossing_is_shown_on_request_and_a_heavy_one_hidden(run):
    statement = "multiprocessing.Process(target=id, args=[Index({})]).start()"
    assert "20.0 kB obj.table" in lines(run(POOL + statement.format(20_000), "--costs", "main.py"))
    assert run(POOL + statement.format(2_000_000), "--no-costs", "main.py").stderr == ""


def test_the_start_time_includes_the_workers_import_of_the_script(run):
    program = "import time\nif __name__ != '__main__': time.sleep(2)" + POOL + "multiprocessing.Process().start()"
    assert float(re.search(r"([\d.]+) s to start", diagnosis(run(program)))[1]) >= 2


@posix_only
def test_a_fork_pickles_nothing(run):
    done = run(POOL + "multiprocessing.Process().start()", "--costs", "--start-method=fork", "main.py")
    assert lines(done) == ["mplint run: nothing was pickled for a worker"]


def test_a_loader_is_always_shown_with_its_arrays_and_tensors(run):
    pytest.importorskip("torch")
    done = run("""
        import numpy, torch
        class Images(torch.utils.data.Dataset):
            def __init__(self):
                self.labels = numpy.zeros(5_000)
                self.pixels = torch.zeros(100_000)
            def __getitem__(self, index):
                return index
        if __name__ == "__main__":
            list(torch.utils.data.DataLoader(torch.utils.data.Subset(Images(), [0]), num_workers=1))
    """)
    _, title, workers, *parts = lines(done)
    assert title.startswith("DataLoader over Subset, at main.py:9")
    assert re.fullmatch(r"1 worker, each: 4\d\.\d kB pickled, T s to start", workers)
    assert parts == [
        "400.0 kB dataset.dataset.pixels (in shared memory, not pickled)",
        "40.0 kB dataset.dataset.labels",
    ]

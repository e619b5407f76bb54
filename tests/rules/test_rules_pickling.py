"""MP101 to MP107: what pickle refuses."""

import pytest
from rule_twins import platforms, twins

CASES = [
    *twins(
        "nested collate",
        """
        def make_padder(pad_id):
            def pad(rows):  # expect: MP101
                return [row + [pad_id] for row in rows]
            return pad
        def evaluate(rows):
            for batch in DataLoader(rows, num_workers=3, collate_fn=make_padder(0)):
                print(batch)
        """,
        loud={
            "as worker_init_fn": ("collate_fn", "worker_init_fn"),
            "one worker": ("=3", "=1"),
            "in a partial": ("make_padder(0)", "functools.partial(make_padder(0))"),
        },
        quiet={
            "no workers": ("=3", "=0"),
            "default count": ("num_workers=3, ", ""),
            "fork context": ("=3", "=3, multiprocessing_context='fork'"),
            "samplers stay in the parent": ("collate_fn", "batch_sampler"),
        },
    ),
    *twins(
        "nested task",
        """
        def resize_all(paths, side):
            def resize(path):  # expect: MP101
                return path, side
            with mp.Pool(4) as pool:
                return pool.map(resize, paths)
        """,
        loud={
            "tasks are pickled under fork too": ("mp.Pool", "mp.get_context('fork').Pool"),
            "executor": ("mp.Pool", "ProcessPoolExecutor"),
            "one process": ("Pool(4)", "Pool(1)"),
        },
        quiet={
            "threads": ("mp.Pool", "ThreadPool"),
            "thread executor": ("mp.Pool", "ThreadPoolExecutor"),
            "dill": ("def resize_all", "import multiprocess\ndef resize_all", "mp.Pool", "multiprocess.Pool"),
            "callback": ("map(resize, paths)", "map_async(len, paths, callback=resize).get()"),
            "called in the parent": ("map(resize, paths)", "map(len, [resize(p) for p in paths])"),
        },
    ),
    *twins(
        "joblib",
        """
        from joblib import Parallel, delayed
        def score(folds, metric):
            def one(fold):  # expect: MP101
                return metric(fold)
            return Parallel(n_jobs=4, backend="multiprocessing")(delayed(one)(fold) for fold in folds)
        """,
        quiet={"cloudpickle": ('"multiprocessing"', '"loky"'), "one job": ("n_jobs=4", "n_jobs=1")},
    ),
    *twins(
        "lambda transform",
        """
        from torchvision import transforms
        class Scans(Dataset):
            def __init__(self, files, transform):
                self.files, self.transform = files, transform
            def __getitem__(self, i):
                return self.transform(self.files[i])
        def loader(files):
            steps = transforms.Compose([transforms.ToTensor(), transforms.Lambda(lambda x: x / 255)])  # expect: MP102
            return DataLoader(Scans(files, steps), num_workers=2)
        """,
        quiet={
            "operator": ("lambda x: x / 255", "operator.neg"),
            "dropped from the state": (
                "    def __getitem__",
                "    def __getstate__(self):\n        state = dict(self.__dict__)\n"
                "        del state['transform']\n        return state\n    def __getitem__",
            ),
        },
    ),
    *twins(
        "queue subclass",
        """
        import multiprocessing.queues
        class Counting(object):
            def __init__(self):
                self.guard = threading.Lock()  # expect: MP104
            # state
        def start():
            mp.Process(target=print, args=(Counting(),)).start()
        """,
        loud={
            "its own state": (
                *("(object)", "(multiprocessing.queues.Queue)"),
                *("# state", "def __getstate__(self):\n        return self.__dict__"),
            )
        },
        quiet={
            "Queue": ("(object)", "(multiprocessing.queues.Queue)"),
            "JoinableQueue": ("(object)", "(multiprocessing.queues.JoinableQueue)"),
            "state that adds to the queue's": (
                *("(object)", "(multiprocessing.queues.Queue)"),
                *("# state", "def __getstate__(self):\n        return super().__getstate__(), 0"),
            ),
        },
    ),
    *twins(
        "vocabulary",
        """
        class Vocabulary:
            def __init__(self):
                self.ids = defaultdict(lambda: 0)  # expect: MP102
            def encode(self, line):
                return [self.ids[word] for word in line.split()]
        def encode_all(lines):
            with mp.Pool() as pool:
                return pool.map(Vocabulary().encode, lines)
        """,
        quiet={
            "a builtin factory": ("lambda: 0", "int"),
            "a sort key": ("defaultdict(lambda: 0)", "sorted([], key=lambda w: w)"),
            "class attribute": ("    def __init__(self):\n        self.ids", "    ids"),
        },
    ),
    *twins(
        "dataclass default",
        """
        @dataclass
        class Recipe:
            schedule: object = field(default=lambda step: 1.0)  # expect: MP102
        def sweep():
            with mp.Pool() as pool:
                pool.map(print, [Recipe()])
        """,
        quiet={
            "default_factory": ("default=lambda step: 1.0", "default_factory=lambda: [1.0]"),
            "overridden": ("Recipe()", "Recipe(schedule=abs)"),
        },
    ),
    *twins(
        "local dataset",
        """
        def predict(texts):
            class Texts(Dataset):  # expect: MP103
                def __getitem__(self, i):
                    return texts[i]
            return list(DataLoader(Texts(), num_workers=2))
        """,
        quiet={
            "no workers": ("=2", "=0"),
            "__reduce__": (
                "        def __getitem__",
                "        def __reduce__(self):\n            return list, (texts,)\n        def __getitem__",
            ),
        },
    ),
    *twins(
        "resource on a bound method",
        """
        class Crawler:
            def __init__(self, table: dict):
                self.extra = threading.Lock()  # expect: MP104
            def fetch(self, url):
                return url
            def run(self, urls):
                with mp.Pool(8) as pool:
                    return pool.map(self.fetch, urls)
        Crawler({"a": 1}).run(["u"])
        """,
        loud={
            value: ("threading.Lock()", value)
            for value in (
                "open('seen.txt')",
                "sqlite3.connect('seen.db')",
                "(n for n in range(3))",
                "table.keys()",
                "mp.Lock()",
                "mp.Pool()",
                "h5py.File('x.h5')",
                "lmdb.open('db')",
                "threading.local()",
                "itertools.count()",
            )
        },
        quiet={
            "static method": ("    def fetch(self, url)", "    @staticmethod\n    def fetch(url)"),
            **{
                value: ("threading.Lock()", value)
                for value in (
                    "mp.Manager().Lock()",
                    "vendor.make_lock()",
                    "list(table.keys())",
                    "logging.getLogger('x')",
                    "random.Random(0)",
                    "open('seen.txt').read()",
                    "open('seen.txt').name",
                    "zip([1], [2])",
                )
            },
        },
    ),
    *twins(
        "lock for a process",
        """
        def drain(lock):
            with lock:
                print("drained")
        def start():
            lock = threading.Lock()  # expect: MP104
            mp.Process(target=drain, args=(lock,)).start()
        """,
        loud={"initializer": ("mp.Process(target=drain, args=(lock,)).start()", "mp.Pool(2, drain, (lock,))")},
        quiet={
            "a multiprocessing lock": ("threading.Lock", "mp.Lock"),
            "a multiprocessing queue": ("threading.Lock", "mp.Queue"),
            "shared through an initializer": (
                "threading.Lock",
                "mp.Lock",
                "mp.Process(target=drain, args=(lock,)).start()",
                "mp.Pool(2, drain, (lock,))",
            ),
            "a thread": ("mp.Process", "threading.Thread"),
        },
    ),
    *twins(
        "temporary file",
        """
        def convert(path):
            with open(path) as f:  # expect: MP104
                with mp.Pool() as pool:
                    return pool.map(print, [f])
        """,
        quiet={"its name": ("[f]", "[f.name]"), "its lines": ("[f]", "f")},
    ),
    *twins(
        "under the guard",
        """
        if __name__ == "__main__":
            def checksum(path):  # expect: MP105
                return hash(path)
            with mp.Pool() as pool:
                print(pool.map(checksum, sys.argv))
        """,
        select="MP",
        quiet={"fork": ("mp.Pool", "mp.get_context('fork').Pool"), "threads": ("mp.Pool", "ThreadPool")},
    ),
    *twins(
        "called from under the guard",
        """
        if __name__ == "__main__":
            def clean(line):
                return line.strip()
            def count(line):  # expect: MP105
                return len(clean(line))
            with mp.Pool() as pool:
                print(pool.map(count, sys.argv))
        """,
        select=["MP105", "MP202"],
        quiet={"fork": ("mp.Pool", "mp.get_context('fork').Pool")},
    ),
    *twins(
        "package main",
        {
            "shards/__init__.py": "",
            "shards/jobs.py": "def unpack(path):\n    return path\n",
            "shards/__main__.py": """
        from shards.jobs import unpack
        def pack(path):  # expect: MP105
            return path
        if __name__ == "__main__":
            with mp.Pool() as pool:
                pool.map(pack, sys.argv)
        """,
        },
        quiet={"from a sibling module": ("map(pack", "map(unpack")},
    ),
    *twins(
        "decorator",
        """
        def retried(job):
            def attempt(*args):  # expect: MP106
                return job(*args)
            return attempt
        @retried
        def download(url):
            return url
        def download_all(urls):
            with ProcessPoolExecutor() as pool:
                return list(pool.map(download, urls))
        """,
        select="MP1",
        quiet={
            "wraps": ("    def attempt", "    @functools.wraps(job)\n    def attempt"),
            "returns the function": ("return attempt", "return job"),
            "lru_cache": ("@retried", "@functools.lru_cache(None)"),
        },
    ),
    *twins(
        "private method",
        """
        class Indexer:
            def __embed(self, text):  # expect: MP106
                return text
            def build(self, texts):
                with mp.Pool() as pool:
                    return pool.map(self.__embed, texts)
        """,
        quiet={"one underscore": ("__embed", "_embed")},
    ),
    *twins(
        "namedtuple",
        """
        from collections import namedtuple
        Box = namedtuple("BoundingBox", "x y")  # expect: MP106
        def areas():
            with mp.Pool() as pool:
                return pool.map(print, [Box(1, 2)])
        """,
        quiet={"its own name": ("BoundingBox", "Box")},
    ),
    *twins(
        "exception",
        """
        class BadShard(Exception):  # expect: MP107
            def __init__(self, path, offset):
                super().__init__(f"{path} at {offset}")
        def verify(path):
            raise BadShard(path, 0)
        def task(path):
            verify(path)
        def verify_all(paths):
            with mp.Pool() as pool:
                pool.map(task, paths)
        """,
        quiet={
            "passes all on": ('f"{path} at {offset}"', "path, offset"),
            "defaults": ("offset):", "offset=0):"),
            "no super call": ('super().__init__(f"{path} at {offset}")', "self.path = path"),
            "caught": ("    verify(path)\n", "    try:\n        verify(path)\n    except BadShard:\n        pass\n"),
            "__reduce__": ("def verify(", "    def __reduce__(self):\n        return BadShard, ('', 0)\ndef verify("),
            "a loader sends text": ("pool.map(task, paths)", "list(DataLoader(paths, num_workers=2, collate_fn=task))"),
        },
    ),
    *twins(
        "Linux only",
        """
        def run(rows):
            return list(DataLoader(rows, num_workers=2, collate_fn=lambda b: b))  # expect: MP102
        """,
        loud={"Python 3.14 is allowed": platforms("linux"), "macOS": platforms("macos")},
        quiet={
            "requires-python": {
                "pyproject.toml": '[project]\nrequires-python = ">=3.9,<3.13"\n[tool.mplint]\nplatforms = ["linux"]\n'
            },
            ".python-version": (platforms("linux"), {".python-version": "3.11\n"}),
            "environment.yml": (platforms("linux"), {"environment.yml": "dependencies:\n  - python=3.10\n"}),
        },
    ),
    *twins(
        "unpicklable result",
        """
        def parse(path):
            rows = (line.split() for line in path)  # expect: MP104
            return {"rows": rows}
        def parse_all(paths):
            with ProcessPoolExecutor() as pool:
                return list(pool.map(parse, paths))
        """,
        quiet={
            "consumed": (": rows}", ": list(rows)}"),
            "rebound": ("    return {", "    rows = list(rows)\n    return {"),
        },
    ),
    *twins(
        "Process subclass",
        """
        class Writer(mp.Process):
            def __init__(self, path):
                super().__init__()
                self.path = path
                self.db = sqlite3.connect(path)  # expect: MP104
            def run(self):
                self.db.execute("vacuum")
        def start():
            Writer("a.db").start()
        """,
        quiet={
            "opened in run": (
                "    def run(self):\n",
                "",
                "        self.db = ",
                "    def run(self):\n        self.db = ",
                "connect(path)",
                "connect(self.path)",
            ),
            "a thread": ("mp.Process", "threading.Thread"),
            "run in the parent": (".start()", ".run()"),
        },
    ),
    *twins(
        "handle opened on setup",
        """
        class Shards(Dataset):
            def __init__(self, path):
                self.path = path
                self.file = h5py.File(path)  # expect: MP104
                self.size = len(self.file["x"])
            def __getitem__(self, i):
                return self.file["x"][i]
        def open_in_worker(_):
            data = torch.utils.data.get_worker_info().dataset
            data.file = h5py.File(data.path)
        def batches():
            return DataLoader(Shards("a.h5"), num_workers=2, worker_init_fn=open_in_worker)
        """,
        quiet={
            "only worker_init_fn opens it": ("self.file = h5py.File(path)", "self.file = None"),
            "closed after measuring": (
                "    def __getitem__",
                "        self.file.close()\n        self.file = None\n    def __getitem__",
            ),
            "closed by a helper": (
                "    def __getitem__",
                "        self.close()\n    def close(self):\n"
                "        self.file.close()\n        self.file = None\n    def __getitem__",
            ),
            "read into memory": ("h5py.File(path)", "{'x': h5py.File(path)['x'][:]}"),
        },
    ),
    *twins(
        "renamed by a decorator",
        """
        def tokenize(text):
            return text.split()
        cached = functools.lru_cache(None)(tokenize)  # expect: MP106
        def run(texts):
            return mp.Pool().map(cached, texts)
        """,
        quiet={"the plain function": ("map(cached", "map(tokenize"), "rebound to its own name": ("cached", "tokenize")},
    ),
    *twins(
        "class as a name",
        """
        def build():
            class Options:  # expect: MP103
                rate = 0.1
            return Options
        def run():
            mp.Process(target=print, args=(build(),)).start()
        """,
        quiet={
            "its attribute": ("(build(),)", "(build().rate,)"),
            "class inside a class": (
                "def build():",
                "class Outer:",
                "    return Options\n",
                "",
                "build()",
                "Outer.Options",
            ),
        },
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_pickling(files, select, assert_findings):
    assert_findings(files, select)

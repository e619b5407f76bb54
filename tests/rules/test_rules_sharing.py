"""MP501 to MP506: state that workers share or duplicate."""

import pytest
from rule_twins import twins

CASES = [
    *twins(
        "watchdog",
        """
        class Service:
            def start(self):
                self.writer = mp.Process(target=print)
                self.writer.start()
                mp.Process(target=self.watch).start()
            def watch(self):
                while self.writer.is_alive():  # expect: MP501
                    pass
        Service().start()
        """,
        quiet={
            "a thread": ("mp.Process(target=self.watch)", "threading.Thread(target=self.watch)"),
            "its own child": (
                "        while self.writer",
                "        own = mp.Process(target=print)\n        own.start()\n        while own",
            ),
            "tests the pid": (
                "        while",
                "        if os.getpid() != self.pid:\n            return\n        while",
            ),
        },
    ),
    *twins(
        "old wandb",
        {
            "requirements.txt": "wandb==0.12.9\n",
            "main.py": """
        import datasets, wandb
        def main():
            wandb.init(project="demo")  # expect: MP501
            datasets.load_dataset("text", split="train").map(print, num_proc=2)
        """,
        },
        quiet={
            "before the hook": ("0.12.9", "0.9.7"),
            "a script's own workers": {
                "main.py": "import wandb\ndef show(n): print(n)\nwandb.init()\nmp.Pool().map(show, [1])\n"
            },
            "current": ("0.12.9", "0.17.0"),
        },
    ),
    *twins(
        "tokenizer",
        """
        from transformers import AutoTokenizer
        os.environ["TOKENIZERS_PARALLELISM"] = "true"
        tok = AutoTokenizer.from_pretrained("bert")
        def collate(texts):
            return tok(texts)
        def main(texts):
            sample = tok(texts[:8])  # expect: MP502
            return list(DataLoader(texts, num_workers=2, collate_fn=collate))
        """,
        loud={
            "an old release warns": (
                'os.environ["TOKENIZERS_PARALLELISM"] = "true"',
                "",
                {"requirements.txt": "tokenizers==0.15.0\n"},
            )
        },
        quiet={
            "false": ('"true"', '"false"'),
            "unset": ('os.environ["TOKENIZERS_PARALLELISM"] = "true"', ""),
            "only loaded": ("tok(texts[:8])", "texts[:8]"),
            "spawn": ("=2", "=2, multiprocessing_context='spawn'"),
        },
    ),
    *twins(
        "offsets",
        """
        class Records(Dataset):
            def __init__(self, path):
                self.blob = open(path, "rb")  # expect: MP503
            def __getitem__(self, i):
                self.blob.seek(i * 64); return self.blob.read(64)
        def read(path):
            return list(DataLoader(Records(path), num_workers=4))
        """,
        loud={
            "sqlite": (
                'open(path, "rb")',
                "sqlite3.connect(path)",
                "self.blob.seek(i * 64); return self.blob.read(64)",
                "return self.blob.execute('select 1').fetchone()",
            )
        },
        quiet={
            "one worker": ("workers=4", "workers=1"),
            "spawn": ("workers=4", "workers=4, multiprocessing_context='spawn'"),
            "pread": (
                "self.blob.seek(i * 64); return self.blob.read(64)",
                "return os.pread(self.blob.fileno(), 64, i * 64)",
            ),
            "append-mode log": (
                '"rb"',
                '"a"',
                "self.blob.seek(i * 64); return self.blob.read(64)",
                "self.blob.write('x')",
            ),
            "opened for each item": (
                "        self.blob.seek",
                "        self.blob = open('x', 'rb')\n        self.blob.seek",
            ),
        },
    ),
    *twins(
        "read-only lmdb",
        """
        class Images(Dataset):
            def __init__(self, path):
                self.env = lmdb.open(path, readonly=True, lock=False)  # expect: MP104
                self.txn = self.env.begin()
            def __getitem__(self, i):
                return self.txn.cursor().get(i)
        def read(path):
            return list(DataLoader(Images(path), num_workers=4))
        """,
        select="MP",
        quiet={"fork": ("=4", "=4, multiprocessing_context='fork'")},
    ),
    *twins(
        "augmentation generator",
        """
        class Crops(Dataset):
            def __init__(self):
                self.rng = np.random.default_rng(0)  # expect: MP504
            def __getitem__(self, i):
                return self.rng.uniform(0, 1)
        def reseed(worker):
            info = torch.utils.data.get_worker_info()
            info.dataset.rng = np.random.default_rng(info.seed)
        def crops():
            return list(DataLoader(Crops(), num_workers=4))
        """,
        loud={"unseeded": ("rng(0)", "rng()"), "random.Random": ("np.random.default_rng(0)", "random.Random()")},
        quiet={
            "reseeded": ("=4", "=4, worker_init_fn=reseed"),
            "one worker": ("=4", "=1"),
            "made for each item": ("self.rng.uniform", "np.random.default_rng(i).uniform"),
            "global state": ("self.rng.uniform", "np.random.uniform"),
        },
    ),
    *twins(
        "simulation",
        """
        def rollout(n):
            return np.random.normal(size=n)  # expect: MP504
        def simulate():
            with mp.Pool(4) as pool: return pool.map(rollout, [9] * 99)
        """,
        loud={
            "old torch": (
                "with mp.Pool(4) as pool: return pool.map(rollout, [9] * 99)",
                "return list(DataLoader([9], num_workers=4, collate_fn=rollout))",
                {"requirements.txt": "torch==1.7.1\n"},
            )
        },
        quiet={
            "seeded": ("    return np", "    np.random.seed(os.getpid())\n    return np"),
            "random": ("np.random.normal(size=n)", "random.random()"),
            "spawn": ("mp.Pool", "mp.get_context('spawn').Pool"),
            "one process": ("Pool(4)", "Pool(1)"),
        },
    ),
    *twins(
        "stream",
        """
        class Lines(IterableDataset):
            def __init__(self, path, source):
                self.path, self.source = path, source
            def __iter__(self):  # expect: MP505
                yield from open(self.path)
        def read(path):
            return list(DataLoader(Lines(path, vendor.source()), num_workers=4))
        """,
        loud={
            "one alternative reads a file": (
                "yield from open(self.path)",
                "return iter(open(self.path)) if self.path else self.source.rows()",
            )
        },
        quiet={
            "one worker": ("=4", "=1"),
            "random samples": ("yield from open(self.path)", "while True: yield torch.randn(3)"),
            "sharded": (
                "yield from open(self.path)",
                "w = torch.utils.data.get_worker_info(); "
                "yield from itertools.islice(open(self.path), w.id, None, w.num_workers)",
            ),
            "a queue": (
                "vendor.source()",
                "mp.Queue()",
                "yield from open(self.path)",
                "while True: yield self.source.get()",
            ),
            "another dataset": ("open(self.path)", "self.source"),
            "another object's method": ("yield from open(self.path)", "return self.source.rows()"),
        },
    ),
    *twins(
        "fire and forget",
        """
        def upload(path):
            vendor.put(path)
        def upload_all(paths):
            with ProcessPoolExecutor() as pool:
                for path in paths:
                    pool.submit(upload, path)  # expect: MP506
        """,
        loud={
            "executor map": ("submit(upload, path)", "map(upload, path)"),
            "apply_async": ("ProcessPoolExecutor", "mp.Pool", "submit(upload, path)", "apply_async(upload, (path,))"),
        },
        quiet={
            "read": ("upload, path)", "upload, path).result()"),
            "yielded": ("pool.submit", "yield pool.submit"),
            "passed on": ("pool.submit(upload, path)", "vendor.track(pool.submit(upload, path))"),
            "threads": ("ProcessPool", "ThreadPool"),
            "callback": (
                "ProcessPoolExecutor",
                "mp.Pool",
                "submit(upload, path)",
                "apply_async(upload, (path,), error_callback=print)",
            ),
            "Pool.map": ("ProcessPoolExecutor", "mp.Pool", "submit", "map"),
            "catches everything": (
                "    vendor.put(path)",
                "    try:\n        vendor.put(path)\n    except Exception as error:\n        print(error)",
            ),
        },
    ),
    *twins(
        "stdout hook",
        """
        class Tee:
            def __init__(self):
                self.uploader = mp.Process(target=vendor.upload)
                self.uploader.start()
            def write(self, text):
                if self.uploader.is_alive():  # expect: MP501
                    vendor.send(text)
        def main():
            sys.stdout = Tee()
            with mp.Pool() as pool:
                pool.map(print, range(9))
        """,
        quiet={"not installed": ("sys.stdout =", "tee ="), "a thread": ("mp.Process", "threading.Thread")},
    ),
    *twins(
        "Dataset.map",
        {
            "requirements.txt": "tokenizers==0.15.0\n",
            "main.py": """
        from datasets import load_dataset
        from transformers import AutoTokenizer
        def main():
            tok, rows = AutoTokenizer.from_pretrained("bert"), load_dataset("imdb", split="train")
            tok(["warm up"])  # expect: MP502
            mp.Pool(2).map(len, rows)
        """,
        },
        quiet={
            "sets the variable itself": ("mp.Pool(2).map(len, rows)", "rows.map(len, num_proc=2)"),
            "after the fork": ("mp.Pool(2).map", "pool.map", '    tok(["warm', '    pool = mp.Pool(2)\n    tok(["warm'),
            "slow tokenizer": ('"bert"', '"bert", use_fast=False'),
            "a single encode": (
                "from transformers import AutoTokenizer",
                "from tokenizers import Tokenizer as AutoTokenizer",
                'tok(["warm up"])',
                'tok.encode("warm up")',
            ),
        },
    ),
    *twins(
        "generator for a pool",
        """
        rng = np.random.default_rng(7)  # expect: MP504
        def sample(_):
            return rng.normal()
        def main():
            return mp.Pool(4).map(sample, range(99))
        """,
        quiet={
            "one for each task": (
                "sample(_)",
                "sample(rng)",
                "range(99)",
                "[np.random.default_rng(n) for n in range(99)]",
            ),
            "spawned streams": ("sample(_)", "sample(rng)", "range(99)", "rng.spawn(99)"),
            "drawn in the parent": ("rng.normal()", "_", "range(99)", "rng.normal(size=99)"),
        },
    ),
    *twins(
        "futures only awaited",
        """
        from concurrent.futures import as_completed, wait
        def convert_all(paths):
            with ProcessPoolExecutor() as pool:
                jobs = [pool.submit(vendor.convert, path) for path in paths]  # expect: MP506
            print("done")
        """,
        quiet={
            "as_completed": ('print("done")', "for job in as_completed(jobs): job.result()"),
            "returned": ('print("done")', "return jobs"),
            "exception": ('print("done")', "print([job.exception() for job in jobs])"),
            "stored": ("jobs =", "vendor.jobs ="),
            "done callback": ('print("done")', "for job in jobs: job.add_done_callback(vendor.report)"),
        },
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_sharing(files, select, assert_findings):
    assert_findings(files, select)

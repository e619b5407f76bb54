"""Whole programs, as people write them, for the rules about silent faults."""

import textwrap

import pytest
from rule_twins import twins

GUARD = 'if __name__ == "__main__":\n    main()\n'


def program(code, title, main, **others):
    files = {"main.py": textwrap.dedent(main) + GUARD, **{f"{name}.py": text for name, text in others.items()}}
    return twins(title, files, quiet={}, select=[code])[0]


CASES = [
    program(
        "MP205",
        "a header written with pathlib",
        """
        from pathlib import Path
        LOG = Path("metrics.csv")
        LOG.write_text("epoch,loss")  # expect: MP205
        def main():
            with LOG.open("a") as f:
                f.write("1")
            mp.Pool().map(abs,[1])
        """,
    ),
    program(
        "MP205",
        "a temporary folder behind a helper",
        """
        import tempfile
        CACHE = tempfile.mkdtemp()  # expect: MP205
        def path_of(i):
            return os.path.join(CACHE, f"{i}.npy")
        class D(Dataset):
            def __getitem__(self, i):
                return np.load(path_of(i))
        def main():
            np.save(path_of(0), 1)
            list(DataLoader(D(), num_workers=2))
        """,
    ),
    program(
        "MP205",
        "a log set up in another file",
        """
        from logs import get_logger
        log = get_logger("train.log")  # expect: MP205
        def main():
            log.info("a")
            list(DataLoader([1], num_workers=2))
        """,
        logs="""
        def get_logger(path):
            logger = logging.getLogger("a")
            logger.addHandler(logging.FileHandler(path, mode="w"))
            return logger
        """,
    ),
    program(
        "MP205",
        "a start time is no path",
        """
        import time
        START = time.time()
        def work(i):
            with open("log","a") as f:
                f.write(f"{time.time() - START} {START}")
        def main():
            mp.Pool().map(work,[1]); print(START)
        """,
    ),
    program(
        "MP206",
        "a counter in another module",
        """
        import stats
        def main():
            with mp.Pool() as pool:
                pool.map(stats.record,["a"])
            print(stats.summary())
        """,
        stats="""
        from collections import Counter
        COUNTS = Counter()
        def record(w):
            COUNTS[w] += 1  # expect: MP206
        def summary():
            return COUNTS.most_common()
        """,
    ),
    program(
        "MP206",
        "an attribute that a method returns",
        """
        class Eval:
            def __init__(self):
                self.results = {}
            def one(self, k):
                self.results[k] = 1  # expect: MP206
            def run(self, ks):
                with ProcessPoolExecutor() as ex:
                    list(ex.map(self.one, ks))
                return self.results
        def main():
            print(Eval().run([1]))
        """,
    ),
    program(
        "MP206",
        "a list that is only formatted",
        """
        bad = []
        class D(Dataset):
            def __getitem__(self, i):
                bad.append(i)  # expect: MP206
        def main():
            for b in DataLoader(D(), num_workers=2):
                pass
            print(f"bad: {bad}")
        """,
    ),
    program(
        "MP206",
        "a list that is only tested",
        """
        errors = []
        def w(i):
            errors.append(i)  # expect: MP206
        def main():
            mp.Pool().map(w,[1])
            if errors:
                raise SystemExit(1)
        """,
    ),
    program(
        "MP206",
        "a field of each item",
        """
        @dataclass
        class Job:
            n: int
            score: float = 0.0
        def w(job):
            job.score = job.n * 2  # expect: MP206
        def main():
            jobs = [Job(i) for i in range(3)]
            with mp.Pool() as pool:
                pool.map(w, jobs)
            print([j.score for j in jobs])
        """,
    ),
    program(
        "MP206",
        "items that come back",
        """
        @dataclass
        class Job:
            n: int
            score: float = 0.0
        def w(job):
            job.score = job.n * 2
            return job
        def main():
            jobs = [Job(i) for i in range(3)]
            with mp.Pool() as pool:
                jobs = pool.map(w, jobs)
            print([j.score for j in jobs])
        """,
    ),
    program(
        "MP206",
        "a new key of each item",
        """
        def w(row):
            row["n"] = len(row["t"])  # expect: MP206
        def main():
            rows = [{"t": t} for t in "ab"]
            with mp.Pool() as pool:
                pool.map(w, rows)
            print([r["n"] for r in rows])
        """,
    ),
    program(
        "MP206",
        "an argument under joblib",
        """
        from joblib import Parallel, delayed
        def w(out, i):
            out.append(i)  # expect: MP206
        def main():
            out = []
            Parallel(n_jobs=2)(delayed(w)(out, i) for i in range(3))
            assert out == [0,1,2]
        """,
    ),
    program(
        "MP206",
        "a cache",
        """
        class D(Dataset):
            def __init__(self):
                self.cache = {}
            def __getitem__(self, i):
                if i not in self.cache:
                    self.cache[i] = i
                return self.cache[i]
        def main():
            d = D()
            list(DataLoader(d, num_workers=2))
            print(d[0])
        """,
    ),
    program(
        "MP207",
        "a transform that a trainer changes",
        """
        class Aug:
            def __init__(self): self.p = 0
            def __call__(self, x): return x*self.p
        class D(Dataset):
            def __init__(self, t): self.t = t
            def __getitem__(self, i): return self.t(i)
        class T:
            def __init__(self):
                self.aug = Aug()
                self.loader = DataLoader(D(self.aug), num_workers=2, persistent_workers=True)
            def epoch(self):
                for b in self.loader: pass
            def fit(self):
                for e in range(3):
                    self.aug.p = e / 3  # expect: MP207
                    self.epoch()
        def main():
            T().fit()
        """,
    ),
    program(
        "MP207",
        "a data module that a callback changes",
        """
        import lightning as L
        class D(Dataset):
            def __init__(self): self.level = 0
            def __getitem__(self, i): return self.level
        class DM(L.LightningDataModule):
            def setup(self, stage):
                self.train_set = D()
            def train_dataloader(self):
                return DataLoader(self.train_set, num_workers=2, persistent_workers=True)
        class C(L.Callback):
            def on_train_epoch_start(self, trainer, module):
                trainer.datamodule.train_set.level = trainer.current_epoch  # expect: MP207
        def main():
            L.Trainer(callbacks=[C()]).fit(vendor.m(), datamodule=DM())
        """,
    ),
    program(
        "MP507",
        "a join in a helper",
        """
        class W(mp.Process):
            def __init__(self, q, files):
                super().__init__(); self.q = q; self.files = files
            def run(self):
                self.q.put({f: open(f).read() for f in self.files})
        def collect(q, n):
            return [q.get() for _ in range(n)]
        def wait(ws):
            for w in ws:
                w.join()  # expect: MP507
        def main():
            q = mp.get_context("spawn").Queue()
            ws = [W(q, sys.argv) for _ in range(2)]
            for w in ws: w.start()
            wait(ws)
            print(collect(q, 2))
        """,
    ),
    program(
        "MP507",
        "a pipe",
        """
        def w(c): c.send(list(range(1000000)))
        def main():
            a, b = mp.Pipe(); p = mp.Process(target=w, args=(b,)); p.start()
            p.join()  # expect: MP507
            a.recv()
        """,
    ),
    program(
        "MP507",
        "spawn joins by itself",
        """
        def w(rank, q): q.put(list(range(1000000)))
        def main():
            q = mp.get_context("spawn").SimpleQueue()
            torch.multiprocessing.spawn(w, args=(q,), nprocs=2)  # expect: MP507
            q.get()
        """,
    ),
    program(
        "MP508",
        "a default of no workers",
        """
        def main():
            ap = argparse.ArgumentParser(); ap.add_argument("--workers", type=int, default=0)
            args = ap.parse_args()
            DataLoader([1], num_workers=args.workers, prefetch_factor=2)  # expect: MP508
        """,
    ),
    program(
        "MP601",
        "another sampler is told",
        """
        from torch.utils.data import DistributedSampler
        def main():
            a, b = DistributedSampler([1]), DistributedSampler([2], shuffle=False)
            train, val = DataLoader([1], sampler=a), DataLoader([2], sampler=b)
            for e in range(3):  # expect: MP601
                b.set_epoch(e)
                for x in train: x.backward()
        """,
    ),
    program(
        "MP602",
        "a rank that a helper declares",
        """
        import torch.distributed as dist
        def setup(r):
            dist.init_process_group("gloo", rank=r, world_size=2)
        def run(r):
            setup(r)
            if r == 0:
                dist.barrier()  # expect: MP602
        def main():
            for i in range(2):
                mp.Process(target=run, args=(i,)).start()
        """,
    ),
    program(
        "MP602",
        "an accelerator in another file",
        """
        from accelerate import Accelerator
        from ev import evaluate
        def main():
            acc = Accelerator()
            if acc.is_main_process:
                evaluate(acc)  # expect: MP602
        """,
        ev="""
        def evaluate(acc):
            return acc.gather(1)
        """,
    ),
    program(
        "MP602",
        "a flag on a trainer",
        """
        import torch.distributed as dist
        class T:
            def __init__(self, rank):
                self.rank = rank
                self.is_main = rank == 0
            def validate(self):
                dist.all_reduce(torch.ones(1))
            def fit(self):
                if self.is_main:
                    self.validate()  # expect: MP602
        def run(rank, n):
            T(rank).fit()
        def main():
            torch.multiprocessing.spawn(run, args=(2,), nprocs=2)
        """,
    ),
    program(
        "MP603",
        "the inner module by getattr",
        """
        from torch.nn.parallel import DistributedDataParallel as DDP
        def main():
            model = DDP(nn.Linear(1,1))
            getattr(model, "module", model)(1).backward()  # expect: MP603
        """,
    ),
    program(
        "MP603",
        "a layer of the inner module",
        """
        from torch.nn.parallel import DistributedDataParallel as DDP
        def main():
            model = DDP(vendor.net())
            model.module.encoder.embed(1).backward()  # expect: MP603
        """,
    ),
    program(
        "MP603",
        "the inner module under Fabric",
        """
        from lightning import Fabric
        def main():
            f = Fabric()
            model, opt = f.setup(nn.Linear(1,1), 1)
            f.backward(model.module(1))  # expect: MP603
        """,
    ),
    program(
        "MP603",
        "the old name on self",
        """
        class T:
            def __init__(self, model):
                self.model = model
                self.ddp = nn.parallel.DistributedDataParallel(self.model)
            def step(self, b):
                loss = self.model(b).mean()  # expect: MP603
                loss.backward()
        def main():
            T(nn.Linear(1,1)).step(1)
        """,
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_program(files, select, assert_findings):
    assert_findings(files, select)

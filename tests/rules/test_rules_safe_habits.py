"""Ways in which real programs are safe, each beside the fault that it resembles."""

import pytest
from rule_twins import platforms, twins

CASES = [
    *twins(
        "a worker that is started anew",
        """
        class Worker:
            def start(self):
                self.first = mp.Process(target=self.work)  # expect: MP104
                self.first.start()
            def restart(self):
                self.second = mp.Process(target=self.work)
                self.second.start()
            def work(self):
                pass
        def main():
            worker = Worker()
            worker.start()
            worker.restart()
        """,
        quiet={"in the same attribute": ("self.second", "self.first")},
    ),
    *twins(
        "tasks counted by numpy",
        """
        def sample(n):
            return torch.ones(n)
        def main(rows, options):
            pool = mp.Pool()
            jobs = []
            for n in np.arange(len(rows)):
                jobs.append(pool.apply_async(sample, (n,)))  # expect: MP303
            return [job.get() for job in jobs]
        """,
        quiet={"by an option": ("len(rows)", "options.batches")},
    ),
    *twins(
        "ranks that serve the first",
        """
        import torch.distributed as dist
        def serve():
            for _ in range(2):
                dist.barrier()
        def main():
            if dist.get_rank() != 0:
                serve()  # expect: MP602
        """,
        quiet={"until they are told to stop": ("for _ in range(2)", "while True")},
    ),
    *twins(
        "a loaded file of either kind",
        """
        class Rows(Dataset):
            def __init__(self, path):
                self.rows = np.load(path)  # expect: MP104
            def __getitem__(self, index):
                return self.rows["x"][index]
        def main(path):
            list(DataLoader(Rows(path), num_workers=1))
        """,
        quiet={"an array with fields": ('self.rows["x"][index]', 'self.rows["x"][index], self.rows.dtype')},
    ),
    *twins(
        "a factory that finishes its dataset",
        """
        class Rows(Dataset):
            def __getitem__(self, index):
                return self.size
        def make(size):
            rows = Rows()
            rows.size = size
            return rows
        def main():
            rows = make(1)
            loader = DataLoader(rows, num_workers=2, persistent_workers=True)
            for epoch in range(3):
                rows.size = epoch  # expect: MP207
                list(loader)
        """,
        quiet={"for another one": ("rows.size = epoch", "make(epoch)")},
    ),
    *twins(
        "a writer that asks for the size",
        """
        FILE = open("log", "r+")  # expect: MP503
        def work(_):
            FILE.seek(0)
        if __name__ == "__main__":
            mp.Pool(2).map(work, [1, 2])
        """,
        quiet={"by seeking the end": ("seek(0)", "seek(0, os.SEEK_END)")},
    ),
    *twins(
        "a handle that is opened again",
        """
        class Rows(Dataset):
            def __init__(self):
                self.file = None
                self.open()
            def open(self):
                if self.file is None:
                    self.file, self.pid = open("rows"), os.getpid()  # expect: MP104
                if self.pid != os.getpid():
                    self.file, self.pid = open("rows"), os.getpid()
        def main():
            list(DataLoader(Rows(), num_workers=2))
        """,
        quiet={},
    ),
    *twins(
        "a helper that fills a buffer",
        """
        def cut(rows):
            part = torch.zeros_like(rows)
            part[0] = rows[0]  # expect: MP301
            return part
        def collate(rows):
            return cut(nn.Linear(1, 1)(torch.ones(1)))
        def main():
            cut(nn.Linear(1, 1)(torch.ones(1)))
            list(DataLoader([1], num_workers=2, collate_fn=collate))
        """,
        quiet={"for another caller": ("return cut(nn.Linear(1, 1)(torch.ones(1)))", "return cut(torch.ones(1))")},
    ),
    *twins(
        "a worker that loads some predictor",
        """
        class Predictor:
            def predict(self):
                pass
        class Parallel(Predictor):
            def predict(self):
                mp.Process(target=serve, daemon=True).start()  # expect: MP204
        def load() -> Predictor:
            return vendor.load()
        def serve():
            Parallel().predict()  # in the worker
        def main():
            Parallel().predict()
        """,
        quiet={"of any class": ("Parallel().predict()  # in the worker", "load().predict()")},
    ),
    *twins(
        "a base for the type checker",
        """
        from typing import TYPE_CHECKING
        if vendor.FAST:
            Base = threading.Thread
        else:
            Base = object
        class Job(Base):
            pass
        def main():
            mp.Pool().apply(print, (Job(),))  # expect: MP104
        """,
        quiet={"TYPE_CHECKING": ("vendor.FAST", "TYPE_CHECKING")},
    ),
    *twins(
        "what a thread holds",
        """
        class Pump(threading.Thread):
            def __init__(self):
                super().__init__()
                self.lock = threading.Lock()
        def main():
            mp.Pool().apply(print, (Pump(),))  # expect: MP104
        """,
        quiet={},
    ),
    *twins(
        "a method that drags the application along",
        """
        class App:
            def __init__(self):
                self.a = threading.Lock()
                self.b = threading.Lock()
                self.c = threading.Lock()
                self.d = threading.Lock()
                self.e = threading.Lock()
        class Camera:
            def __init__(self):
                self.app = App()
                self.stopped = threading.Event()  # expect: MP104
            def read(self):
                pass
        def main():
            mp.Process(target=Camera().read).start()
        """,
        loud={"few enough to mend": ("self.e = threading.Lock()", "pass", "Lock()", "Lock()  # expect: MP104")},
        quiet={},
    ),
    *twins(
        "a flag of a recursive call",
        """
        def load(item, lazy=False):
            if lazy:
                return (n for n in item)  # expect: MP104
            return [each(part) for part in item]
        def each(part):
            return load(part, True)
        def main():
            mp.Pool().apply(print, (load([]),))
        """,
        quiet={"never set": ("load(part, True)", "load(part)")},
    ),
    *twins(
        "a gradient that is read",
        """
        def main(net, batch):
            model = torch.nn.parallel.DistributedDataParallel(net)
            model.module(batch).sum().backward()  # expect: MP603
            return net.weight.grad
        """,
        quiet={"that of the input": ("net.weight.grad", "batch.grad")},
    ),
    *twins(
        "a silenced stream",
        """
        sys.stderr = open("errors.log", "w")  # expect: MP205
        if __name__ == "__main__":
            mp.Process(target=print).start()
        """,
        quiet={"the null device": ('"errors.log"', "os.devnull"), "by its path": ("errors.log", "/dev/null")},
    ),
    *twins(
        "a stamp that only some names get",
        """
        import time
        STAMP = time.strftime("%H%M%S")  # expect: MP205
        def name(stem, stamped=False):
            suffix = STAMP if stamped else ""
            return stem + suffix
        def work():
            open(name("log", True), "a").close()
        if __name__ == "__main__":
            os.makedirs(STAMP)
            mp.Process(target=work).start()
        """,
        quiet={"not this one": ('"log", True', '"log"')},
    ),
    *twins(
        "a global that is set to its default",
        """
        FILL = (0, 0, 0)
        def configure(fill=(0, 0, 0)):
            global FILL
            FILL = fill  # expect: MP202
        def work(_):
            return FILL
        if __name__ == "__main__":
            configure((1, 1, 1))
            mp.Pool().map(work, [1])
        """,
        quiet={"the same value": ("configure((1, 1, 1))", "configure()")},
    ),
    *twins(
        "a draw that nothing reads",
        """
        def work(_):
            noise = np.random.rand()  # expect: MP504
            return noise
        if __name__ == "__main__":
            mp.Pool(2).map(work, [1, 2])
        """,
        quiet={"unused": ("return noise", "return 1")},
    ),
    *twins(
        "a long chain of stages",
        """
        class Source(IterableDataset):
            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                yield from range(info.id, 10, info.num_workers)
        class Stage(IterableDataset):
            def __init__(self, source):
                self.source = source
            def __iter__(self):  # expect: MP505
                for item in range(10):
                    yield item
        if __name__ == "__main__":
            list(DataLoader(Stage(Stage(Stage(Stage(Stage(Source()))))), num_workers=2))
        """,
        quiet={"that ends in a sharded source": ("in range(10):", "in iter(self.source):")},
    ),
    *twins(
        "a stream over a cached table",
        """
        class Table(Dataset):
            def __init__(self):
                self.cache = mp.Manager().dict()
            def __getitem__(self, key):
                return self.cache.get(key)
        class Rows(IterableDataset):
            def __init__(self):
                self.table = Table()
            def __iter__(self):  # expect: MP505
                for key in open("keys"):
                    yield self.table[key]
        if __name__ == "__main__":
            list(DataLoader(Rows(), num_workers=2))
        """,
        quiet={"over a table of claims": ("self.table = Table()", "self.table = mp.Manager().dict()")},
    ),
    *twins(
        "an instance that a method makes for itself",
        """
        class Cuts:
            def __init__(self, items=()):
                self.items = items
            def count(self):
                return len(list(Cuts(n for n in [1]).items))
        def work(cuts):
            pass
        def send(cuts: Cuts):
            mp.Pool().apply(work, (Cuts(n for n in [2]),))  # expect: MP104
        """,
        quiet={"any instance": ("(Cuts(n for n in [2]),)", "(cuts,)")},
    ),
    *twins(
        "ranks that leave early",
        """
        import torch.distributed as dist
        def merge(parts, first_only):
            if first_only:
                if dist.get_rank() != 0:
                    dist.barrier()  # expect: MP602
                    return None
            merged = sorted(parts)
            return merged
        """,
        quiet={"the rest of the function answers": ("    return merged", "    dist.barrier()\n    return merged")},
    ),
    *twins(
        "settings handed to the worker",
        {
            "options.py": """
                SPEED = 1
                def restore(saved):
                    print(saved)
                """,
            "main.py": """
                import options
                def work(saved):
                    options.restore(saved)
                    return options.SPEED
                if __name__ == "__main__":
                    options.SPEED = 2  # expect: MP202
                    mp.Pool().map(work, [{"SPEED": options.SPEED}])
                """,
        },
        loud={"only looked at": ("print(saved)", "print(globals()['SPEED'])")},
        quiet={
            "item by item": ("print(saved)", "for key in saved: globals()[key] = saved[key]"),
            "by update": ("print(saved)", "globals().update(saved)"),
            "by setattr": ("options.restore(saved)", "for key in saved: setattr(options, key, saved[key])"),
            "by vars": ("options.restore(saved)", "vars(options).update(saved)"),
            "by __dict__": ("options.restore(saved)", "options.__dict__.update(saved)"),
        },
    ),
    *twins(
        "draws that are meant to agree",
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
            def forward(self):
                return torch.rand(3)  # expect: MP504
        def work():
            print(Net()())
        def main():
            for _ in range(4):
                mp.Process(target=work).start()
        """,
        quiet={
            "initial weights": ("    def forward(self):\n        return", "        self.prior =", "Net()()", "Net()"),
            "ranks": ("def work():", "def work():\n    torch.distributed.init_process_group('gloo')"),
        },
    ),
    *twins(
        "a write that is passed on",
        """
        class Tally:
            def __init__(self):
                self.last = None
            def note(self):
                self.last = 1  # expect: MP206
        class Job:
            def __init__(self):
                self.tally = Tally()
            def run(self):
                self.tally.note()
        def main():
            job = Job()
            worker = mp.Process(target=job.run)
            worker.start()
            worker.join()
            print(job.tally.last)
        """,
        quiet={
            "by __setattr__": ("    def note(", "    def __setattr__(self, *pair): vendor.send(pair)\n    def note("),
            "by a stand-in": (
                "def run(self):",
                "def run(self):\n        if vendor.remote: self.tally = vendor.Relay()",
            ),
        },
    ),
    *twins(
        "a slice",
        """
        def chunk(rows):
            return rows
        def main():
            rows = (row for row in range(9))  # expect: MP104
            mp.Pool().apply(print, (chunk(rows),))
        """,
        quiet={"is never a generator": ("return rows", "return rows[:2] if vendor.is_array(rows) else list(rows)")},
    ),
    *twins(
        "an enum made in a class",
        """
        import enum
        class Reading:
            Kind = enum.Enum("Kind", "LOW HIGH")  # expect: MP106
        def main():
            mp.Pool().map(print, [Reading.Kind.LOW])
        """,
        quiet={"under its dotted name": ('"Kind"', '"Reading.Kind"')},
    ),
    *twins(
        "a started process in its own target",
        """
        class Pump:
            def __init__(self):
                self.first = mp.Process(target=self.run)
            def begin(self):
                self.second = mp.Process(target=print)  # expect: MP104
                self.second.start()
                self.first.start()
            def run(self):
                pass
        """,
        quiet={"the one that holds it is a stand-in": ("        self.first.start()\n", "")},
    ),
    *twins(
        "a factory that follows the kind of worker",
        """
        import queue
        class Runner:
            Channel = queue.Queue
            Child = mp.Process
            def go(self):
                channel = self.Channel()  # expect: MP104
                self.Child(target=print, args=(channel,)).start()
        """,
        quiet={
            "in a subclass": (
                *("Channel = queue.Queue", "Channel = mp.Queue"),
                *(
                    ".start()",
                    ".start()\nclass Threaded(Runner):\n    Channel = queue.Queue\n    Child = threading.Thread",
                ),
            ),
            "from a table": (
                "self.Channel()",
                "{'thread': queue, 'spawn': mp.get_context('spawn')}[vendor.kind].Queue()",
            ),
        },
    ),
    *twins(
        "steps sorted by their class",
        """
        class Step:
            def __call__(self, row):
                return row
        def spread(row):
            yield row
        def apply(step):
            return step(1)  # expect: MP104
        def main():
            chosen = []
            for step in (Step(), functools.partial(spread)):
                if step:
                    chosen.append(step)
            mp.Pool().map(apply, chosen)
        """,
        quiet={"the generator function is left out": ("if step:", "if isinstance(step, Step):")},
    ),
    *twins(
        "stored once the worker runs",
        """
        class Store:
            def __init__(self):
                self.items = []
            def add(self, item):
                self.items.append(item)
        def main():
            store = Store()
            store.add(1)
            gate = threading.Lock()  # expect: MP104
            store.add(gate)
            mp.Process(target=print, args=(store,)).start()
            store.add(2)
        """,
        quiet={"by a later call": ("add(gate)", "add(3)", "add(2)", "add(gate)")},
    ),
    *twins(
        "each worker is started once",
        """
        def launch(target):
            mp.Process(target=target).start()
            return threading.Event()  # expect: MP104
        class Worker:
            def begin(self):
                launch(self.run)
                self.stop = launch(print)
            def run(self):
                pass
        def main():
            worker = Worker()
            for _ in range(2):
                worker.begin()
        """,
        quiet={
            "one round for each": (
                "worker = Worker()\n    for _ in range(2):",
                "for worker in [Worker(), Worker()]:",
            ),
            "what the start gives back": (
                "launch(self.run)\n        self.stop = launch(print)",
                "self.stop = launch(self.run)",
            ),
        },
    ),
    *twins(
        "a library's dataset with no loader in sight",
        {
            "pyproject.toml": '[project]\nname = "texts"\n',
            "texts/__init__.py": """
                class Text:
                    def attach(self, gate):
                        self.gate = gate
                class Texts(Dataset):
                    def __init__(self):
                        self.items = [Text()]
                        self.items[0].attach(threading.Lock())  # expect: MP104
                    def __getitem__(self, index):
                        return self.items[index]
                """,
        },
        quiet={
            "others change its items": (
                *("        self.items[0].attach(threading.Lock())", ""),
                *("class Texts(", "def guard(text: Text):\n    text.attach(threading.Lock())\nclass Texts("),
            )
        },
    ),
    *twins(
        "a dataset from a registry",
        """
        KINDS = {}
        def register(cls):
            KINDS[cls.__name__] = cls
            return cls
        @register
        class Scans(Dataset):
            def __init__(self, path):
                self.file = h5py.File(path)  # expect: MP104
            def __getitem__(self, index):
                return self.file[index]
        def build(config):
            return KINDS[config["kind"]](config["path"])
        def main(config):
            scans = build(config)
            vendor.train(scans)
        """,
        quiet={
            "only indexed": ("vendor.train(scans)", "print(scans[0], len(scans))"),
            "by a library's registry": (
                *(
                    "@register",
                    "@vendor.SETS.register_module()",
                    "build(config)\n    vendor",
                    "vendor.SETS.build(config)\n    vendor",
                ),
                *("vendor.train(scans)", "print(scans[0], len(scans))"),
            ),
        },
    ),
    *twins(
        "fork where there is one",
        """
        import multiprocessing.dummy
        def pick():
            try:
                return mp.get_context("fork")
            except ValueError:
                return mp.get_context("spawn")
        def main():
            pick().Process(target=lambda: 1).start()  # expect: MP102
        """,
        quiet={
            "no Windows": platforms("linux", "macos"),
            "threads elsewhere": ('mp.get_context("spawn")', "multiprocessing.dummy"),
            "no workers elsewhere": (
                *('mp.get_context("spawn")', "None"),
                *("    pick().Process", "    if context := pick(): context.Process"),
            ),
            "a list of methods": (
                *("pick().", 'mp.get_context("fork" if "fork" in mp.get_all_start_methods() else "spawn").'),
                platforms("linux", "macos"),
            ),
        },
    ),
    *twins(
        "filled by another thread",
        """
        class Board:
            def __init__(self):
                self.pins = []
                self.collect()
            def collect(self):
                self.pins.append(threading.Lock())  # expect: MP104
        def main():
            mp.Process(target=print, args=(Board(),)).start()
        """,
        quiet={"at a time of its own": ("self.collect()", "threading.Thread(target=self.collect).start()")},
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_safe_habits(files, select, assert_findings):
    assert_findings(files, select)

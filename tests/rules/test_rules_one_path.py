"""Every step of a trace holds on one path, for one object."""

import pytest
from rule_twins import classifier, twins

CASES = [
    *twins(
        "two ways for one value",
        """
        def pick(verbose):
            def stack(rows):  # expect: MP101
                return rows
            if verbose:
                return stack
            return stack
        def main():
            return DataLoader([1], num_workers=2, collate_fn=pick(False))
        """,
        quiet={
            "only the closed way": ("        return stack\n    return stack", "        return stack\n    return list")
        },
    ),
    *twins(
        "one option tested twice",
        """
        class Reader:
            def __init__(self, options):
                self.options = options
                self.gate = None
                if options.local:
                    self.gate = threading.Lock()  # expect: MP104
            def begin(self):
                if self.options.local:
                    mp.Process(target=self.read).start()
            def read(self):
                print(self.gate)
        def main(options):
            Reader(options).begin()
        """,
        loud={"another option": ("if self.options.local", "if not self.options.quiet")},
        quiet={
            "the opposite branch": ("if self.options.local", "if not self.options.local"),
            "in a conjunction": ("if self.options.local", "if self.options.many and not self.options.local"),
            "by comparison": (
                *("if options.local", "if options.mode == 'thread'"),
                *("if self.options.local", "if self.options.mode != 'thread'"),
            ),
        },
    ),
    *twins(
        "a pair from one branch",
        """
        def choose(light):
            if light:
                gate, runner = threading.Lock(), mp.Process  # expect: MP104
            else:
                gate, runner = None, threading.Thread
            return gate, runner
        def run(light):
            gate, runner = choose(light)
            runner(target=print, args=(gate,)).start()
        """,
        quiet={
            "each with its own": (
                "Lock(), mp.Process",
                "Lock(), threading.Thread",
                "None, threading.Thread",
                "None, mp.Process",
            )
        },
    ),
    *twins(
        "a flag and a value from one distant call",
        """
        def inner(item, apart):
            runner = mp.Process if apart else threading.Thread
            runner(target=print, args=(item,)).start()
        def third(item, apart): inner(item, apart)
        def second(item, apart): third(item, apart)
        def first(item, apart): second(item, apart)
        def main():
            first(threading.Lock(), True)  # expect: MP104
            first(1, not True)
        """,
        quiet={"the other call has the process": ("Lock(), True", "Lock(), False", "not True", "True")},
    ),
    *twins(
        "an annotated object",
        """
        class Note:
            def __init__(self):
                self.render = lambda: ""  # expect: MP102
            def watch(self, observer):
                self.observer = observer
        def send(note: Note):
            mp.Process(target=print, args=(note,)).start()
        def elsewhere():
            Note().watch(lambda: None)
        """,
        quiet={"only another instance holds one": ('lambda: ""', "str")},
    ),
    *twins(
        "a base constructor",
        """
        class Base:
            def __init__(self):
                self.gate = None
        class Job(Base):
            def __init__(self):
                super().__init__()
                self.gate = threading.Lock()  # expect: MP104
                pass
        def main():
            mp.Process(target=print, args=(Job(),)).start()
        """,
        quiet={"runs last": ("super().__init__()", "self.name = 0", "        pass", "        super().__init__()")},
    ),
    *twins(
        "a property's setter",
        """
        class Style:
            def __init__(self, color):
                self.color = color
            @property
            def color(self):
                return self._color
            @color.setter
            def color(self, value):
                self._color = value
        def main(test):
            style = Style(lambda: "red")  # expect: MP102
            mp.Process(target=print, args=(style,)).start()
        """,
        quiet={
            "keeps the result": ("self._color = value", "self._color = value()"),
            "takes only text": ("self._color = value", "self._color = value if isinstance(value, str) else ''"),
            "is expected to raise": ("    style = Style", "    with test.assertRaises(TypeError): style = Style"),
        },
    ),
    *twins(
        "a sibling's method",
        """
        class Box:
            def lock(self):
                self.gate = threading.Lock()  # expect: MP104
        class Shut(Box):
            def __init__(self):
                self.lock()
        class Open(Box):
            pass
        def make(_):
            return Shut()
        def main():
            print(Shut(), Open())
            mp.Pool().map(make, [1])
        """,
        quiet={"runs only on the sibling": ("return Shut()", "return Open()")},
    ),
    *twins(
        "options that are reset",
        """
        def load(rows, debug, **options):
            if debug and options["num_workers"] > 0:
                options["num_workers"] = 0
            if not debug:
                return DataLoader(rows, collate_fn=lambda batch: batch, **options)  # expect: MP102
        def main():
            load([1], "-d" in sys.argv, num_workers=2)
        """,
        quiet={"in the loader's own branch": ("if not debug", "if debug")},
    ),
    *twins(
        "a mocked launcher",
        """
        from unittest import mock
        def launch(job):
            mp.Process(target=job).start()
        def submit(job):
            launch(job)
        def test_submit():
            with mock.patch("main.clock"):
                submit(lambda: 1)  # expect: MP102
        """,
        quiet={"is not run": ("main.clock", "main.launch")},
    ),
    *twins(
        "an object made once",
        """
        cache = None
        def table():
            global cache
            if cache is None:
                cache = torch.ones(2).cuda().cpu()  # expect: MP302
            return cache
        def look_up(index):
            return table()[index]
        def main():
            torch.cuda.set_device(0)
            mp.Pool().map(look_up, [0])
        """,
        quiet={"by the parent": ("torch.cuda.set_device(0)", "torch.cuda.set_device(0); table()")},
    ),
    *twins(
        "a length",
        """
        def total(rows):
            if len(rows) > 1:
                return mp.Pool().map(abs, rows)  # expect: MP204
        def main():
            mp.Pool().apply(total, ([1, 2],))
        """,
        quiet={"too short": ("[1, 2]", "[1]")},
    ),
    *twins(
        "a dataset with no loader",
        """
        class Rows(Dataset):
            def __init__(self):
                self.edit = lambda row: row  # expect: MP102
            def __getitem__(self, index):
                return self.edit(index)
        if __name__ == "__main__":
            rows = Rows()
            print(rows[0], vendor.fit(rows))
        """,
        quiet={"only indexed": ("vendor.fit(rows)", "len(rows)")},
    ),
    *twins(
        "a generator behind a global",
        """
        source = None
        def draw(_):
            return source.random() if source else 0
        def main():
            global source
            source = random.Random(1)  # expect: MP504
            mp.get_context("fork").Pool(2).map(draw, range(4))
        """,
        quiet={"no spawned worker has it": ('"fork"', '"spawn"')},
    ),
    *twins(
        "a capability",
        {
            **classifier("OS Independent"),
            "main.py": """
            import signal
            class Server:
                def __init__(self):
                    if len(sys.argv) > 3:
                        raise OSError
                def serve(self):
                    return os.fork()  # expect: MP402
            """,
        },
        quiet={"the constructor needs it": ("len(sys.argv) > 3", "not hasattr(signal, 'SIGHUP')")},
    ),
    *twins(
        "a stream",
        """
        class Lines(IterableDataset):
            def __init__(self, anything):
                self.anything = np.load(anything)
            def __iter__(self):  # expect: MP505
                yield from self.anything
        def load(anything):
            return DataLoader(Lines(anything), num_workers=2)
        """,
        loud={"whatever it is called": ("anything", "stream")},
        quiet={
            "of unknown origin": ("np.load(anything)", "anything"),
            "with a shared counter": ("np.load(anything)", "np.load(anything); self.next = mp.Value('i', 0)"),
        },
    ),
    *twins(
        "a count from another object",
        """
        def again(rows, loader):
            return DataLoader(rows, num_workers=loader.num_workers, collate_fn=lambda b: b)  # expect: MP102
        """,
        quiet={
            "whose dataset is taken too": ("DataLoader(rows,", "DataLoader(loader.dataset,"),
            "that is annotated as a loader": ("rows, loader)", "rows, loader: DataLoader)"),
        },
    ),
    *twins(
        "an aliased decorator",
        """
        from dataclasses import dataclass as record
        @record
        class Job:
            edit: object
        def main():
            mp.Pool().map(print, [Job(lambda: 1)])  # expect: MP102
        """,
        quiet={"no lambda": ("lambda: 1", "abs")},
    ),
    *twins(
        "one helper fills two registries",
        """
        READERS, HEADS = {}, {}
        def put(table, key, entry):
            table[key] = entry
        put(READERS, "plain", lambda row: row)  # expect: MP102
        put(HEADS, "mean", abs)
        def main(name):
            mp.Pool().map(READERS[name], [1])
        """,
        quiet={
            "the lambda is in the other": (
                'put(READERS, "plain"',
                'put(HEADS, "plain"',
                'HEADS, "mean',
                'READERS, "mean',
            )
        },
    ),
    *twins(
        "a base constructor that a sibling calls too",
        """
        class Root:
            def __init__(self, edit):
                self.edit = edit
        class Middle(Root):
            def __init__(self, edit):
                super().__init__(edit)
        class Local(Middle):
            pass
        class Remote(Middle):
            def run(self):
                mp.Pool().map(self.edit, [1])
        def build():
            return Remote(lambda n: n)  # expect: MP102
        """,
        quiet={"the sibling gets the lambda": ("Remote(lambda", "Local(lambda")},
    ),
    *twins(
        "an annotated object that another class also uses",
        """
        class Recorder:
            def begin(self):
                self.out = open("clip", "wb")  # expect: MP104
        class Replay:
            def __init__(self, recorder: Recorder):
                self.recorder = recorder
            def step(self):
                self.recorder.begin()
        def launch(recorder: Recorder):
            recorder.begin()
            mp.Process(target=print, args=(recorder,)).start()
        """,
        quiet={"only that class begins it": ("    recorder.begin()\n", "")},
    ),
    *twins(
        "a connection that is made on first use",
        """
        class Table(Dataset):
            def __init__(self):
                self._db = None
                self.size = self.db().execute("select count(*) from t")
            def db(self):
                if self._db is None:
                    self._db = sqlite3.connect("rows.db")  # expect: MP503
                return self._db
            def __getitem__(self, index):
                return self.db().execute("select * from t")
        """,
        quiet={
            "not by the constructor": (
                'self.db().execute("select count(*) from t")',
                "9",
                "db()",
                "_open()",
                "def db",
                "def _open",
            )
        },
    ),
    *twins(
        "a call that only looks like a forward pass",
        """
        class Rows(Dataset):
            def __init__(self, stage, x):
                self.last = stage.forward(x)  # expect: MP301
            def __getitem__(self, index):
                return index
        """,
        quiet={
            "with no input": ("forward(x)", "forward()"),
            "of a class": (
                "(self, stage, x):",
                "(self, stage: nn.Module, x):\n        print(stage.__init__)",
                "stage.forward(",
                "stage(",
            ),
        },
        loud={"of a module": ("stage, x):", "stage: nn.Module, x):", "stage.forward(", "stage(")},
    ),
    *twins(
        "a wrapped module that a library's function gave",
        """
        def train(model, x):
            plain = torch.nn.SyncBatchNorm.convert_sync_batchnorm(model)
            wrapped = torch.nn.parallel.DistributedDataParallel(plain)
            plain(x).backward()  # expect: MP603
        """,
        quiet={
            "another of its functions": ("plain(x)", "torch.sum(x)"),
            "and an empty pass arms": ("plain(x)", "plain.forward = abs\n    wrapped(x)\n    plain.loss(x)"),
        },
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_one_path(files, select, assert_findings):
    assert_findings(files, select)

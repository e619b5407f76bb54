"""Values are followed through calls, attributes, containers and modules, in order and caller by caller."""

import pytest
from rule_twins import twins


def route(title, body, *, quiet=None, loud=None, gaps=None):
    """`body` takes the lambda that `augment()` returns to `send`. With a builtin in its place, nothing fails."""
    start = """
        def augment():
            return lambda x: x + 1  # expect: MP102
        def send(value):
            with mp.Pool() as pool:
                return pool.map(print, [value])"""
    quiet = {"a builtin": ("lambda x: x + 1", "abs"), **(quiet or {})}
    return twins(title, start + body, quiet=quiet, loud=loud, gaps=gaps)


CASES = [
    *route(
        "default",
        """
        def run(step=augment()):
            send(step)
        run()
        """,
        quiet={"overridden by the only caller": ("run()", "run(abs)", "run(", "_run(")},
    ),
    *route(
        "*args",
        """
        def second(*steps):
            return steps[1]
        send(second(abs, augment()))
        """,
        quiet={"another position": ("[1]", "[0]")},
    ),
    *route(
        "starred target",
        """
        def steps():
            yield abs
            yield augment()
        first, *rest = abs, augment()
        send(rest)
        """,
        loud={
            "from a generator": ("= abs, augment()", "= steps()"),
            "in the middle": ("*rest = abs, augment()", "*rest, last = abs, augment(), abs"),
            "a slice": ("first, *rest = abs, augment()", "rest = [abs, augment()][1:]"),
        },
        quiet={
            "taken off the front": ("= abs, augment()", "= augment(), abs"),
            "taken off the end": ("first, *rest", "*rest, last"),
            "sliced off": ("first, *rest = abs, augment()", "rest = [augment(), abs][1:]"),
            "stepped over": ("first, *rest = abs, augment()", "rest = [abs, augment()][::2]"),
            "taken off *args": (
                "first, *rest = abs, augment()",
                "def tail(*job):\n    first, *rest = job\n    return rest\nrest = tail(augment(), 1)",
            ),
            "keys of a dict": ("= abs, augment()", "= {'a': abs, 'b': augment()}"),
        },
    ),
    *route(
        "**kwargs",
        """
        def inner(train=None, test=None):
            send(train)
        def outer(**options):
            inner(**options)
        outer(train=augment())
        """,
        quiet={"another keyword": ("outer(train", "outer(test")},
    ),
    *route(
        "dict",
        """
        steps = {"train": augment(), "test": abs}
        send(steps["train"])
        """,
        loud={"get": ('steps["train"]', 'steps.get("train")'), "whole": ('steps["train"]', "steps")},
        quiet={"another key": ('steps["train"]', 'steps["test"]'), "its keys": ('steps["train"]', "list(steps)")},
    ),
    *route(
        "unpacking",
        """
        def both():
            return augment(), abs
        train, test = both()
        send(train)
        """,
        quiet={"the other one": ("send(train)", "send(test)")},
    ),
    *route(
        "append",
        """
        steps, others = [], []
        steps.append(augment())
        send(steps)
        """,
        loud={"+=": (".append(augment())", " += [augment()]")},
        quiet={
            "another list": ("steps.append", "others.append"),
            "afterwards": ("steps.append(augment())\nsend(steps)", "send(steps)\nsteps.append(augment())"),
        },
    ),
    *route(
        "rebinding",
        """
        def run(fast):
            step = augment()
            if fast: step = abs
            send(step)
        """,
        quiet={"always": ("if fast: ", "")},
    ),
    *route(
        "overwritten attribute",
        """
        class Job:
            def run(self):
                self.step = abs
                self.step = augment()
                send(self)
        Job().run()
        """,
        quiet={
            "cleared first": ("        send(self)", "        self.step = None\n        send(self)"),
            "deleted first": ("        send(self)", "        del self.step\n        send(self)"),
        },
    ),
    *route(
        "store from outside",
        """
        class Job:
            pass
        def run():
            first, second = Job(), Job()
            first.step = augment(); send(first)
        """,
        loud={"setattr": ("first.step = augment()", "setattr(first, 'step', augment())")},
        quiet={
            "another instance": ("send(first)", "send(second)"),
            "after the crossing": ("first.step = augment(); send(first)", "send(first); first.step = augment()"),
        },
    ),
    *route(
        "inheritance",
        """
        class Base:
            def __init__(self):
                self.step = self.make_step()
            def make_step(self):
                return abs
        class Noisy(Base):
            def __init__(self):
                super().__init__()
            def make_step(self):
                return augment()
        class Plain(Base):
            pass
        send(Noisy())
        """,
        quiet={"a sibling": ("send(Noisy", "send(Plain")},
    ),
    *route(
        "property",
        """
        class Job:
            @property
            def step(self):
                return augment()
        send(Job().step)
        """,
        quiet={"is not state": ("Job().step", "Job()")},
    ),
    *route(
        "registry",
        """
        TASKS = {}
        def register(name):
            def add(cls):
                TASKS[name] = cls
                return cls
            return add
        @register("ner")
        class Tagging:
            def __init__(self):
                self.step = augment()
        @register("mlm")
        class Masking:
            pass
        send(TASKS[sys.argv[1]]())
        """,
        loud={"by name": ("sys.argv[1]", '"ner"')},
        quiet={"another entry": ("sys.argv[1]", '"mlm"')},
    ),
    *route(
        "dataclass",
        """
        @dataclass
        class Config:
            name: str
            step: object = None
        config = Config("base", augment())
        send(config)
        """,
        loud={"the field": ("send(config)", "send(config.step)")},
        quiet={"another field": ("send(config)", "send(config.name)")},
    ),
    *route(
        "__getstate__",
        """
        class Job:
            def __init__(self):
                self.step, self.name = augment(), "job"
            def __getstate__(self):
                return {k: v for k, v in self.__dict__.items() if k != "name"}
        send(Job())
        """,
        quiet={
            "filtered": ('!= "name"', '!= "step"'),
            "listed": ('{k: v for k, v in self.__dict__.items() if k != "name"}', '{"name": self.name}'),
            "blanked": ('{k: v for k, v in self.__dict__.items() if k != "name"}', '{**self.__dict__, "step": None}'),
        },
    ),
    *route(
        "identity helper",
        """
        def checked(value):
            assert value is not None
            return value
        local = checked(augment())
        shared = checked(len)
        send(local)
        """,
        quiet={"the other caller": ("send(local)", "send(shared)")},
    ),
    *route(
        "recursive helper",
        """
        def to_device(value):
            if isinstance(value, list):
                return [to_device(item) for item in value]
            return value
        local = to_device([augment()])
        shared = to_device([len])
        send(local)
        """,
        quiet={"the other caller": ("send(local)", "send(shared)")},
    ),
    *route(
        "helper with two pools",
        """
        def _fan_out(kind, job):
            with kind(4) as pool:
                return list(pool.map(job, range(9)))
        _fan_out(ThreadPoolExecutor, abs)
        _fan_out(ProcessPoolExecutor, augment())
        """,
        quiet={
            "the lambda goes to threads": (
                "Executor, augment()",
                "Executor, len",
                "Executor, abs",
                "Executor, augment()",
            )
        },
    ),
    *route(
        "annotation",
        """
        def run(pool: ProcessPoolExecutor):
            return pool.submit(augment(), 1)
        """,
        quiet={"threads": ("ProcessPool", "ThreadPool"), "unknown": (": ProcessPoolExecutor", "")},
    ),
    *twins(
        "lazy handle",
        """
        class Volumes(Dataset):
            def __init__(self, path):
                self.path, self.file = path, None
            def __getitem__(self, i):
                if self.file is None:
                    self.file = h5py.File(self.path)  # expect: MP104
                return self.file["x"][i]
        def main():
            data = Volumes("x.h5")
            print(data[0])
            for batch in DataLoader(data, num_workers=2): pass
        """,
        quiet={
            "only workers open it": ("data[0]", "data.path"),
            "the parent opens it afterwards": ("    print(data[0])\n", "", ": pass\n", ": pass\n    print(data[0])\n"),
        },
    ),
    *twins(
        "re-export",
        {
            "aug/__init__.py": "from .noise import *\n",
            "aug/noise.py": """
        jitter = lambda x: x  # expect: MP102
        def flip(x):
            return -x
        """,
            "main.py": """
        from aug import *
        def run(rows):
            return DataLoader(rows, num_workers=2, collate_fn=jitter)
        """,
        },
        quiet={"another name": ("=jitter", "=flip"), "shadowed": ("def run", "jitter = flip\ndef run")},
    ),
    *twins(
        "two utils",
        {
            "vision/utils.py": "collate = lambda b: b  # expect: MP102\n",
            "speech/utils.py": "def collate(b):\n    return b\n",
            "vision/train.py": "from utils import collate\nDataLoader([1], num_workers=2, collate_fn=collate)\n",
            "speech/train.py": "from utils import collate\nDataLoader([2], num_workers=2, collate_fn=collate)\n",
        },
        quiet={"only the other is sent": ("[1], num_workers=2", "[1]")},
    ),
    *twins(
        "sys.path",
        {
            "old/batching.py": "collate = lambda b: b  # expect: MP102\n",
            "new/batching.py": "def collate(b):\n    return b\n",
            "scripts/train.py": """
        sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "old"))
        from batching import collate
        DataLoader([1], num_workers=2, collate_fn=collate)
        """,
        },
        quiet={"another folder": ('"old"', '"new"')},
    ),
    *twins(
        "_target_",
        {
            "conf/data.yaml": "data:\n  _target_: feeds.Feed\n  workers: 4\n",
            "feeds.py": """
        class Feed:
            def __init__(self, workers=0):
                self.workers = workers
            def loader(self):
                return DataLoader([1], num_workers=self.workers, collate_fn=lambda b: b)  # expect: MP102
        """,
            "main.py": "from feeds import Feed\nFeed().loader()\n",
        },
        loud={"target": ("_target_", "target")},
        quiet={"zero": ("workers: 4", "workers: 0")},
        gaps={
            "reported": "a configured instance is lost when the code also makes one",
            "target": "a configured instance is lost when the code also makes one",
        },
    ),
    *route(
        "early return",
        """
        def run(jobs):
            step = augment()
            if jobs > 1:
                return send(step)
            return step(1)
        run(4)
        """,
        loud={"the user's choice": ("run(4)", "run(int(sys.argv[1]))")},
        quiet={"serial": ("run(4)", "run(1)", "run(", "_run(")},
    ),
    *route(
        "classmethod",
        """
        class Job:
            def __init__(self, step=None):
                self.step = step
            @classmethod
            def noisy(cls):
                return cls(augment())
            @classmethod
            def plain(cls):
                return cls()
        noisy, plain = Job.noisy(), Job.plain()
        send(noisy)
        """,
        quiet={"the other constructor": ("send(noisy)", "send(plain)")},
    ),
    *route(
        "copy",
        """
        import copy
        options = argparse.Namespace(step=augment(), rate=0.1)
        clone = copy.copy(options)
        send(clone)
        """,
        quiet={
            "blanked": ("send(clone)", "clone.step = None\nsend(clone)"),
            "a field": ("send(clone)", "send(clone.rate)"),
        },
    ),
    *route(
        "popped key",
        """
        options = {"step": augment(), "rate": 0.1}
        send(options)
        """,
        quiet={
            "pop": ("send(options)", "options.pop('step')\nsend(options)"),
            "del": ("send(options)", "del options['step']\nsend(options)"),
            "overwritten": ("send(options)", "options['step'] = None\nsend(options)"),
        },
    ),
    *route(
        "context manager",
        """
        import contextlib
        @contextlib.contextmanager
        def workers():
            with mp.Pool() as pool:
                yield pool
        with workers() as pool:
            pool.map(augment(), [1])
        """,
        quiet={"threads": ("mp.Pool", "ThreadPool")},
    ),
    *route(
        "pool chosen by a flag",
        """
        def _fan_out(job, threads):
            pool = ThreadPool(4) if threads else mp.Pool(4)
            return pool.map(job, range(9))
        _fan_out(abs, True)
        _fan_out(augment(), False)
        """,
        quiet={"the lambda goes to threads": ("abs, True", "abs, False", "augment(), False", "augment(), True")},
    ),
    *route(
        "pool as an argument",
        """
        def _fan_out(pool, job):
            return pool.map(job, range(9))
        _fan_out(ThreadPool(), abs)
        _fan_out(mp.Pool(), augment())
        """,
        quiet={"the lambda goes to threads": ("(), augment()", "(), len", "(), abs", "(), augment()")},
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_flow(files, select, assert_findings):
    assert_findings(files, select)

"""Where the code leaves a choice open, a finding does not rest on the unlikely answer."""

import json

import pytest
from rule_twins import twins

from mplint.driver.analysis import analyse

PACKAGE = {"pyproject.toml": '[project]\nname = "kit"\n', "kit/__init__.py": ""}
MOVED = "cuda.current_device()", "ones(1).to(device)"
CELL = "from kit import Step\nclass Mine(Step):\n    pass\n"


def notebook(source):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "source": source}
    return json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [cell]})


CASES = [
    *twins(
        "a handle that is only open for a while",
        """
        class Console:
            def begin(self):
                self.log = open("log", "w")  # expect: MP104
            def end(self):
                self.log.close()
            def ask(self):
                mp.Process(target=self.end).start()
        """,
        quiet={"and is cleared": ("self.log.close()", "self.log = None")},
        loud={
            "and is opened first": ("self.log.close()", "self.log = None", "    mp.", "    self.begin()\n        mp.")
        },
    ),
    *twins(
        "a constructor's two branches",
        """
        class Feed:
            def switch(self, debug):
                self.debug = debug
            def __init__(self, debug):
                self.switch(debug)
                if self.debug:
                    self.rows = (n for n in range(3))  # expect: MP104
                if True:
                    self.helper = Helper(self.switch)
        class Helper:
            def __init__(self, work):
                self.work = work
            def start(self):
                mp.Process(target=self.work).start()
        """,
        quiet={"that exclude each other": ("if True:", "else:")},
    ),
    *twins(
        "a function that only a dynamic import reaches",
        {
            "main.py": """
            import feed
            if __name__ == "__main__":
                print(mp.cpu_count())
            """,
            "feed.py": """
            def draw(n):
                return np.random.rand(n)  # expect: MP504
            def fill():
                return mp.Pool().map(draw, [1, 2])
            """,
        },
        quiet={"under a script that spawns": ("print(mp.cpu_count())", 'mp.set_start_method("spawn")')},
    ),
    *twins(
        "a draw that a branch decides",
        """
        def crop(size, offset=None):
            if offset is None:
                offset = np.random.randint(size)  # expect: MP504
            return offset
        def task(job):
            return crop(job.size)
        def main(jobs):
            return mp.Pool().map(task, jobs)
        """,
        quiet={
            "the argument is given": ("crop(job.size)", "crop(job.size, job.offset)"),
            "training mode": ("offset is None", "size.training"),
        },
        loud={"the argument is None": ("crop(job.size)", "crop(job.size, None)")},
    ),
    *twins(
        "a connection in a global",
        """
        class Store:
            def __init__(self):
                self.db = sqlite3.connect("rows.db")  # expect: MP503
        def connect():
            global STORE
            STORE = Store()
        def fetch(key):
            return STORE.db.execute(key)
        def main(keys):
            connect(); pool = mp.Pool(4)
            return pool.map(fetch, keys)
        """,
        quiet={"that the initializer opens": ("connect(); pool = mp.Pool(4)", "pool = mp.Pool(4, connect)")},
    ),
    *twins(
        "a file that is opened on first use",
        """
        class Lines(Dataset):
            def __init__(self):
                self.file = self.pid = None
                self._seek(0)
            def _seek(self, place):
                if self.file is None:
                    self.file = open("rows.tsv")  # expect: MP503
                self.file.seek(place)
            def __getitem__(self, index):
                return self._seek(index)
        """,
        quiet={
            "and again in each process": (
                "self.file.seek(",
                'if self.pid != os.getpid():\n            self.file = open("rows.tsv")\n        self.file.seek(',
            )
        },
    ),
    *twins(
        "a pipeline that a method builds",
        {
            **PACKAGE,
            "kit/demo.py": """
            from torchvision import transforms
            class Demo:
                def __init__(self):
                    self.size = 1
                def build(self):
                    return transforms.Compose([lambda image: image])  # expect: MP102
            """,
        },
        quiet={"for its own class": ("self.size = 1", "self.steps = self.build()")},
    ),
    *twins(
        "CUDA in an override",
        """
        def work():
            return torch.ones(1).cuda()  # expect: MP302
        class Model:
            def run(self):
                self.prepare()
                self.predict()
        class Eager(Model):
            def prepare(self):
                torch.ones(2).cuda()
        class Parallel(Eager):
            def predict(self):
                mp.Process(target=work).start()
        """,
        quiet={"of a sibling": ("Parallel(Eager)", "Parallel(Model)")},
    ),
    *twins(
        "a mode that chooses the device",
        """
        mode = sys.argv[1]
        if mode == "cpu":
            device = "cpu"
        else:
            device = "cuda"
        def work():
            if device.startswith("cuda"):
                torch.cuda.current_device()  # expect: MP302
        def main():
            torch.cuda.init()
            if mode != "cpu":
                mp.Process(target=work).start()
        """,
        quiet={
            "and the processes": ('mode != "cpu"', 'mode == "cpu"'),
            "of a tensor": ('mode != "cpu"', 'mode == "cpu"', 'device.startswith("cuda")', "device", *MOVED),
        },
        loud={"a tensor is moved": MOVED},
    ),
    *twins(
        "results with two parts",
        """
        def encode(row):
            return torch.ones(2), [row]
        def main(rows, kept):
            for tensor, names in mp.Pool().imap(encode, rows):  # expect: MP303
                kept.append(tensor)
        """,
        quiet={"of which the other is kept": ("append(tensor)", "append(names)")},
    ),
    *twins(
        "a report of what a library lists",
        """
        def probe(queue, source):
            found = {}
            for device in vendor.devices(source):
                found[device.name] = device.size
            queue.put(found)
        def main(source):
            queue = mp.Queue()
            worker = mp.Process(target=probe, args=(queue, source))
            worker.start()
            worker.join()  # expect: MP507
            return queue.get()
        """,
        quiet={"of the machine": ("devices(source)", "devices()")},
    ),
    *twins(
        "a helper that gathers",
        """
        import torch.distributed as dist
        def report(size):
            if size:
                dist.barrier()
        def train(options):
            if dist.get_rank() == 0:
                report(options.size)  # expect: MP602
        """,
        quiet={"only if its flag is off": ("if size:", "if not size:")},
    ),
    *twins(
        "a tokenizer before a boundary",
        {
            "requirements.txt": "transformers==4.30.0\n",
            "main.py": """
            from transformers import AutoTokenizer
            def main(texts):
                AutoTokenizer.from_pretrained("small")(texts)  # expect: MP502
                mp.Process(target=print).start()
            """,
        },
        quiet={
            "that starts nothing": ("mp.Process(target=print).start()", "mp.Queue().put(1)"),
            "that is slow by default": ("4.30.0", "2.9.0"),
        },
    ),
    *twins(
        "a method that is called on an object that cannot be told",
        """
        class Task:
            def prepare(self):
                self.pool = mp.Pool()  # expect: MP104
        def work(task):
            pass
        def main():
            task = Task()
            vendor.wrap(task).prepare()
            mp.Process(target=work, args=(task,)).start()
        """,
        quiet={
            "in the worker": ("    vendor.wrap(task).prepare()\n", "", "    pass", "    vendor.wrap(task).prepare()"),
            "afterwards": (
                "    vendor.wrap(task).prepare()\n",
                "",
                ".start()",
                ".start()\n    vendor.wrap(task).prepare()",
            ),
        },
    ),
    *twins(
        "a nested function that a library calls back",
        """
        class Window:
            def refresh(self):
                def update():
                    self.log = open("log")  # expect: MP104
                vendor.call_soon(update)
            def show(self):
                pass
        def main():
            window = Window()
            window.refresh()
            mp.Process(target=window.show).start()
        """,
        quiet={"in the worker": ("    window.refresh()\n", "", "        pass", "        self.refresh()")},
    ),
    *twins(
        "what a script does to its dataset",
        """
        class Slides(Dataset):
            def __getitem__(self, index):
                return index
            def split(self):
                self.splits = (n for n in range(3))  # expect: MP104
        def main():
            slides = Slides()
            slides.split()
            vendor.train(slides)
        """,
        quiet={"that it keeps to itself": ("vendor.train(slides)", "print(len(slides))")},
    ),
    *twins(
        "a reader that a dataset makes",
        """
        class Reader:
            def __init__(self):
                self.file = open("data", "rb")  # expect: MP503
            def read(self):
                self.file.seek(0)
        class Rows(Dataset):
            def __init__(self):
                self.reader = None
                self.row()
            def row(self):
                if self.reader is None:
                    self.reader = Reader()
                return self.reader.read()
            def __getitem__(self, index):
                return self.row()
        """,
        quiet={"in each worker": ("None\n        self.row()", "None")},
    ),
    *twins(
        "a helper that starts one process for each caller",
        """
        def start(work):
            mp.Process(target=work).start()
        def draw():
            print(np.random.rand())  # expect: MP504
        def main():
            for _ in range(4):
                start(draw)
        """,
        quiet={
            "and another's is in the loop": (
                "        start(draw)",
                "        start(print)\n    start(draw)\n    start(id)\n    start(len)\n    start(repr)",
            )
        },
    ),
    *twins(
        "a function that goes to a wrapper",
        """
        import inspect
        def count():
            yield 1
        def call(function, pipe):
            value = function()  # expect: MP104
            pipe.send(value)
        def start(function):
            pipe, _ = mp.Pipe()
            if function:
                mp.Process(target=call, args=(function, pipe)).start()
        def main():
            start(count)
            start(id)
        """,
        quiet={"unless it is a generator": ("if function:", "if not inspect.isgeneratorfunction(function):")},
    ),
    *twins(
        "what a worker stores on its object",
        """
        class Job:
            def __init__(self):
                self.rank = 0
            def work(self, rank):
                self.rank = vendor.best(rank)  # expect: MP206
            def main(self):
                torch.multiprocessing.spawn(self.work, nprocs=2)
                print(self.rank)
        Job().main()
        """,
        quiet={"is only its own argument": ("vendor.best(rank)", "rank")},
    ),
    *twins(
        "a config with a drive-letter path",
        {"train.yaml": "data: D:/sets/birds\nnum_workers: 4  # expect: MP401\n", "main.py": "DataLoader([])\n"},
        quiet={"for persistent workers": ("[])", "[], num_workers=vendor.count, persistent_workers=True)")},
    ),
    *twins(
        "a dataset that is given a lambda",
        {
            **PACKAGE,
            "kit/data.py": """
            class Rows(Dataset):
                def __init__(self, change):
                    self.change = change
                def __getitem__(self, index):
                    return self.change(index)
            def load(rows, workers):
                return DataLoader(rows, num_workers=workers)
            """,
            "test_rows.py": """
            from kit.data import Rows, load
            def test_rows(config):
                vendor.check(Rows(lambda row: row))  # expect: MP102
            test_rows(None)
            """,
        },
        quiet={
            "in a test": ("test_rows(None)", ""),
            "in a test that imports pytest": ("test_rows(None)", "import pytest\ntest_rows(None)"),
            "and a count that cannot be told": (
                "test_rows(None)",
                "",
                "vendor.check(",
                "load(",
                "row))",
                "row), config.workers)",
            ),
        },
        loud={"in a test with workers": ("test_rows(None)", "", "vendor.check(", "load(", "row))", "row), 2)")},
    ),
    *twins(
        "a value that a script leaves with a library",
        {
            "kit.py": "hooks = []\n",
            "first.py": """
            import kit
            if __name__ == "__main__":
                kit.hooks.append(lambda: 1)  # expect: MP102
                mp.Pool().map(print, kit.hooks)
            """,
            "second.py": 'import kit\nif __name__ == "__main__":\n    mp.Pool().map(id, kit.hooks)\n',
        },
        quiet={"is not there when another script runs": ("mp.Pool().map(print, kit.hooks)", "pass")},
    ),
    *twins(
        "a value that a test leaves with a library",
        """
        import pytest
        hooks = []
        def test_first():
            hooks.append(lambda: 1)  # expect: MP102
            mp.Pool().map(print, hooks)
        def test_second():
            mp.Pool().map(id, hooks)
        """,
        quiet={"is not sent by another test": ("mp.Pool().map(print, hooks)", "pass")},
    ),
    *twins(
        "an object that may be passed for a name",
        """
        class Job:
            def __init__(self):
                self.lock = threading.Lock()  # expect: MP104
        def start(jobs):
            for job in jobs:
                if job:
                    mp.Process(target=print, args=(job,)).start()
        start(["first", Job()])
        """,
        quiet={"but for a test of its type": ("if job:", "if isinstance(job, str):")},
    ),
    *twins(
        "a folder that the import makes",
        """
        try:
            log = open("logs/run", "a")
        except FileNotFoundError:
            pass
        os.mkdir("logs")  # expect: MP205
        if __name__ == "__main__":
            mp.Pool().map(print, [1])
        """,
        quiet={"only when it is missing": ("    pass\n", "    ")},
    ),
    *twins(
        "a draw from numpy's global state",
        """
        import numba
        pass
        def draw(size):
            return np.random.rand(size)  # expect: MP504
        def main():
            mp.Pool().map(lambda size: draw(size), [1, 2])
        """,
        quiet={"that numba compiles": ("pass", "@numba.njit")},
    ),
    *twins(
        "a worker that joins processes",
        """
        class Server:
            def launch(self):
                self.helper = mp.Process(target=print)
                self.helper.start()
            def serve(self):
                self.helper.join()  # expect: MP501
            def main(self):
                self.launch()
                mp.Process(target=self.serve).start()
        """,
        quiet={
            "of its own": (
                "    def serve(self):",
                "    def renew(self):\n        self.helper = mp.Process(target=id)\n"
                "    def serve(self):\n        self.renew()",
            )
        },
    ),
    *twins(
        "a package's public setter",
        {
            **PACKAGE,
            "kit/log.py": """
            QUIET = False
            def set_quiet(quiet):
                global QUIET
                QUIET = quiet  # expect: MP202
            def work(item):
                return QUIET
            def main():
                set_quiet(True)
                mp.Pool().map(work, [1])
            """,
        },
        quiet={"that is given the default": ("set_quiet(True)", "set_quiet(False)")},
    ),
    *twins(
        "a handle that `__len__` opens",
        """
        class Rows(Dataset):
            def __len__(self):
                self.db = lmdb.open("rows")  # expect: MP104
                return 1
        def main():
            DataLoader(Rows(), num_workers=2)
        """,
        quiet={"behind a subset": ("(Rows(),", "(torch.utils.data.Subset(Rows(), [0]),")},
    ),
    *twins(
        "work that a flag moves to a process",
        """
        def measure():
            torch.ones(1).cuda()  # expect: MP302
        def apart():
            mp.Process(target=measure).start()
        def timed(flag):
            (apart if flag else measure)()
        def main(flag):
            for _ in range(2):
                measure()
                timed(flag)
                timed(flag)
        """,
        quiet={"and the parent does it only in its stead": ("        measure()\n", "")},
    ),
    *twins(
        "a package whose callbacks fork",
        {
            **PACKAGE,
            "kit/app.py": "def main():\n    vendor.run()\n",
            "test_jobs.py": "from kit.jobs import on_click\ndef test_click():\n    on_click()\n",
            "kit/jobs.py": """
            def work():
                torch.ones(1).cuda()  # expect: MP302
            def on_click():
                torch.cuda.is_available()
                mp.Process(target=work).start()
            """,
        },
        quiet={"unless its entry point chooses spawn": ("    vendor.run()", '    mp.set_start_method("spawn")')},
    ),
    *twins(
        "a function that returns a pipeline",
        {
            "ops/setup.py": "import data\nvendor.setup(name='kit')\n",
            "data/__init__.py": """
            from torchvision import transforms
            def pipeline():
                return transforms.Compose([transforms.Lambda(lambda image: image)])  # expect: MP102
            """,
        },
        quiet={"in an application with an extension": ("name='kit'", "ext_modules=[]")},
    ),
    *twins(
        "a script with a drive-letter path",
        {
            "base.yaml": "batch_size: 8\nnum_workers: 4  # expect: MP401\n",
            "helpers.py": "import vendor\n",
            "demo.py": 'import helpers\nroot = "E:/pictures/birds"\nopen("base.yaml")\n',
        },
        quiet={"whose helper names the config": ('open("base.yaml")', "", "import vendor", 'open("base.yaml")')},
    ),
    *twins(
        "a process class with a lock",
        """
        import pytest
        class Sensor(mp.Process):
            def __init__(self):
                super().__init__()
                self.lock = threading.Lock()  # expect: MP104
                self.count = 0
            def run(self):
                self.measure()
            def measure(self):
                self.count = vendor.read()  # expect: MP206
        def test_sensor():
            sensor = Sensor()
            sensor.start()
            assert sensor.count
        """,
        quiet={"that a test never starts": ("sensor.start()", "sensor.name")},
    ),
    *twins(
        "a process that can also work in place",
        """
        class Actor(mp.Process):
            def __init__(self, config):
                super().__init__()
                if not config.is_apart:
                    self.halt = lambda: None  # expect: MP102
        def main(config):
            Actor(config).start()
        """,
        quiet={"and then replaces `start`": ("self.halt", "self.start = print\n            self.halt")},
    ),
    *twins(
        "a dataset with no loader that opens its file on first use",
        """
        class Frames(Dataset):
            def load(self):
                self.file = h5py.File("frames")  # expect: MP104
            def __getitem__(self, index):
                self.load()
            def __len__(self):
                self.load()
        """,
        quiet={"and in a method that nothing calls": ("__len__", "count_atoms")},
    ),
    *twins(
        "a graph dataset that opens its file to tell its length",
        """
        class Graphs(Dataset):
            def load(self):
                self.file = h5py.File("graphs")  # expect: MP104
            def __getitem__(self, index):
                self.load()
            def len(self):
                self.load()
        """,
        quiet={"or in a method that nothing calls": ("def len", "def count_atoms")},
    ),
    *twins(
        "a pool at the top of a file",
        "mp.Pool().map(print, [1])  # expect: MP201\n",
        quiet={"that pytest collects": ("mp.Pool", "import pytest\nmp.Pool")},
    ),
    *twins(
        "an option that torch 2 refuses",
        {
            "main.py": "DataLoader([], num_workers=0, prefetch_factor=2)  # expect: MP508\n",
            "folding.yml": "steps:\n  - pytorch=1.13.1\n",
        },
        quiet={"under an older one from conda": ("steps:", "channels:\n  - pytorch\ndependencies:")},
    ),
    *twins(
        "the result of a library's module",
        """
        import torchaudio
        def main(wave):
            step = vendor.Network()
            mp.Pool().apply(print, (step.forward(wave),))  # expect: MP301
        """,
        quiet={"with no weights": ("vendor.Network()", "torchaudio.transforms.Resample()")},
    ),
    *twins(
        "a device that the parent names",
        """
        def collate(rows, device):
            return torch.ones(1).to(device)  # expect: MP302
        def main():
            vendor.load(device="cuda")
            list(DataLoader([], num_workers=2, collate_fn=functools.partial(collate, device="cuda")))
        """,
        quiet={"only in a partial": ('vendor.load(device="cuda")', "pass")},
    ),
    *twins(
        "a helper that is stored on the object whose method it runs",
        """
        class Runner:
            def __init__(self, work):
                self.lock = threading.Lock()  # expect: MP104
                self.work = work
            def begin(self):
                mp.Process(target=self.work).start()
        class Batcher:
            def __init__(self):
                self.runner = Runner(self.fill)
                self.runner.begin()
            def fill(self):
                pass
        """,
        quiet={
            "once it has started it": ("        self.runner.begin()\n", "", "= work", "= work\n        self.begin()")
        },
    ),
    *twins(
        "a loop that runs a job here or in a process",
        """
        class Model:
            def run(self):
                self.file = open("log")  # expect: MP104
        def main(count):
            model = Model()
            for index in range(count):
                if index > 0:
                    mp.Process(target=model.run).start()
                else:
                    model.run()
        """,
        quiet={"the same way in every round": ("index > 0", "count > 1")},
    ),
    *twins(
        "a loop that starts threads or processes",
        """
        def work():
            torch.ones(1).cuda()  # expect: MP302
        def main(threaded):
            for index in range(4):
                if index % 2:
                    worker = threading.Thread(target=work)
                else:
                    worker = mp.Process(target=work)
                worker.start()
        """,
        quiet={"but never both": ("index % 2", "threaded")},
    ),
    *twins(
        "a defaultdict that comes back",
        """
        def count(path):
            found = defaultdict(lambda: 0)  # expect: MP102
            return found
        def main():
            mp.Pool().map(count, ["a"])
        """,
        quiet={"without its factory": ("return found", "found.default_factory = None\n    return found")},
    ),
    *twins(
        "an input that is a model or a dataset",
        """
        class Wrapped(nn.Module):
            def __init__(self):
                self.file = open("weights")  # expect: MP104
        def main(name):
            source = Wrapped() if name else vendor.load()
            if isinstance(source, vendor.Source):
                list(DataLoader(source, num_workers=2))
        """,
        quiet={"and is tested": ("vendor.Source", "Dataset")},
    ),
    *twins(
        "a generator that a builder gives",
        """
        def build(config):
            return (build(each) for each in config)  # expect: MP104
        def main(config):
            list(DataLoader([build(config)], num_workers=2))
        """,
        quiet={"as the dataset itself": ("[build(config)]", "build(config)")},
    ),
    *twins(
        "a setter that a worker calls",
        """
        class Archive:
            def __init__(self):
                self.cells = None
            def keep(self, cells):
                self.cells = cells  # expect: MP206
        def serve(archive, pipe):
            archive.keep(vendor.explore())
        def main(pipe):
            archive = Archive()
            mp.Process(target=serve, args=(archive, pipe)).start()
            print(archive.cells)
        """,
        quiet={"with what it is sent": ("vendor.explore()", "pipe.recv()")},
    ),
    *twins(
        "a global that is made on first use",
        """
        WRITER = None
        def write():
            global WRITER
            if not WRITER:
                WRITER = vendor.Writer()  # expect: MP202
        def close():
            WRITER.close()
        def main():
            write()
            mp.Process(target=close).start()
        """,
        quiet={"and closed if there is one": ("    WRITER.close()", "    if WRITER:\n        WRITER.close()")},
    ),
    *twins(
        "arguments from a sum of lists",
        """
        def work(number, queue, *rest):
            queue.put(queue)
        def main(extra):
            queue = mp.Queue()  # expect: MP104
            mp.Process(target=work, args=[1, queue] + extra).start()
        """,
        quiet={"each in its place": ("put(queue)", "put(number)")},
    ),
    *twins(
        "generators in a dict",
        """
        def main(lines):
            options = dict(all=(word for word in lines))  # expect: MP104
            mp.Pool().apply(print, (options,))
        """,
        quiet={"that are its pairs": ("all=(word for word in lines)", "(word for word in line) for line in lines")},
    ),
    *twins(
        "a view of a dict",
        """
        def main():
            rows = {"a": 1}.items()  # expect: MP104
            mp.Pool().apply(print, (rows,))
        """,
        quiet={"behind an iterator": ('{"a": 1}.items()', 'iter({"a": 1}.items())')},
    ),
    *twins(
        "a file or an error",
        """
        def main(path):
            result = h5py.File(path) if path else "no path"  # expect: MP104
            if isinstance(result, vendor.Error):
                print(result)
            else:
                mp.Queue().put(result)
        """,
        quiet={"told apart by type": ("vendor.Error", "h5py.File")},
    ),
    *twins(
        "tensors from a lazy map",
        """
        def encode(row):
            return torch.tensor(row)
        def main(rows):
            table = {}
            for index, row in enumerate(mp.Pool().imap(encode, rows)):  # expect: MP303
                table[index] = row
        """,
        quiet={"that are copied": ("{}", "torch.zeros(len(rows), 8)")},
    ),
    *twins(
        "a server that a script runs",
        {
            "server.py": """
            class Server:
                def serve(self):
                    self.log = open("log")  # expect: MP104
            app = Server()
            app.serve()
            """,
            "probe.py": "import server\ndef probe():\n    mp.Process(target=server.app.serve).start()\n",
        },
        quiet={"only as a program": ("app.serve()", "if __name__ == '__main__':\n    app.serve()")},
    ),
    *twins(
        "a test's transform on a dataset that can make its loader",
        {
            **PACKAGE,
            "kit/data.py": """
            class Rows(Dataset):
                def __init__(self, transform):
                    self.transform = transform
                def batches(self):
                    return list(DataLoader(self, num_workers=4))
            """,
            "test_rows.py": """
            from kit.data import Rows
            def test_rows():
                rows = Rows(lambda row: row)  # expect: MP102
                rows.batches()
            """,
        },
        quiet={"but is not asked to": ("rows.batches()", "assert rows")},
    ),
    *twins(
        "a queue and a worker that subclasses choose",
        """
        import queue
        class Writer:
            def __init__(self):
                self.queue = self.make_queue()
                self.make_worker(self.queue).start()
        class InThread(Writer):
            def make_queue(self):
                return queue.Queue()  # expect: MP104
            def make_worker(self, tasks):
                return threading.Thread(target=print, args=(tasks,))
        class InProcess(InThread):
            def make_worker(self, tasks):
                return mp.Process(target=print, args=(tasks,))
        """,
        quiet={"as siblings": ("(InThread):", "(Writer):\n    def make_queue(self):\n        return mp.Queue()")},
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_guesses(files, select, assert_findings):
    assert_findings(files, select)


@pytest.mark.parametrize(("tail", "count"), [("", 0), ("import kit\nkit.run('Mine')\n", 1)])
def test_a_registry_sends_a_notebooks_class_only_if_the_notebook_asks(tail, count, make_project):
    kit = (
        "import multiprocessing\nclass Step:\n    kinds = {}\n    def __init_subclass__(cls):\n"
        "        Step.kinds[cls.__name__] = cls\n"
        "def run(name):\n    multiprocessing.Pool().map(print, [Step.kinds[name]()])\n"
    )
    settings = '[tool.mplint]\nplatforms = ["macos"]\n'
    project = make_project({"pyproject.toml": settings, "kit.py": kit, "try.ipynb": notebook(CELL + tail)})
    assert len(analyse(project, ["MP105"])) == count

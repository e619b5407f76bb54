"""MP205 to MP207, MP507 and MP508: repeated steps, lost writes, a hang and refused options."""

import pytest
from rule_twins import platforms, twins

CLEARS = """
    import shutil
    OUT = "runs"
    shutil.rmtree(OUT)  # expect: MP205
    def main():
        open(os.path.join(OUT, "last"), "w").close()
        for batch in DataLoader([1], num_workers=2):
            print(batch)
    if __name__ == "__main__":
        main()
"""
STAMPED = {
    "paths.py": """
        import time
        STAMP = time.strftime("%H%M%S")  # expect: MP205
        FOLDER = f"runs/{STAMP}"
    """,
    "main.py": """
        from paths import FOLDER
        def work(name):
            open(os.path.join(FOLDER, name), "w").close()
        if __name__ == "__main__":
            os.makedirs(FOLDER)
            mp.Pool().map(work, ["a"])
    """,
}
APPENDS = """
    SCORES = []
    def score(text):
        SCORES.append(len(text))  # expect: MP206
    def main():
        with mp.Pool() as pool:
            pool.map(score, ["a"])
        print(SCORES)
"""
COUNTS = """
    class Images(Dataset):
        def __init__(self):
            self.broken = 0
        def __getitem__(self, index):
            self.broken += 1  # expect: MP206
    def main():
        images = Images()
        for batch in DataLoader(images, num_workers=2):
            pass
        print(images.broken)
"""
CURRICULUM = {
    "data.py": """
        class Crops(Dataset):
            def __init__(self):
                self.size = 8
                self.order = [1, 2]
            def resize(self, size):
                self.size = size
            def mix(self):
                random.shuffle(self.order)
            def __getitem__(self, index):
                return self.size, self.order[index]
    """,
    "main.py": """
        from data import Crops
        def run_pass(loader):
            for batch in loader:
                print(batch)
        def main(workers):
            crops = Crops()
            loader = DataLoader(crops, num_workers=workers, persistent_workers=True)
            for epoch in range(3):
                crops.resize(epoch)  # expect: MP207
                run_pass(loader)
    """,
}
JOINS = """
    def produce(queue, paths):
        for path in paths:
            queue.put(path)
    def main(paths):
        queue = mp.Queue()
        workers = [mp.Process(target=produce, args=(queue, paths)) for _ in range(2)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()  # expect: MP507
        while not queue.empty():
            print(queue.get())
"""
ONE_PUT = "for path in paths:\n        queue.put(path)"
OPTIONS = """
    def build(rows):
        workers = 0 if sys.platform == "win32" else 4
        return DataLoader(rows, num_workers=workers, persistent_workers=True)  # expect: MP508
"""
SAMPLED = """
    def build(rows, sampler=None, shuffle=True):
        return DataLoader(rows, sampler=sampler, shuffle=shuffle)  # expect: MP508
    def main(rows):
        build(rows, shuffle=False)
        build(rows, torch.utils.data.RandomSampler(rows))
"""
RMTREE = "shutil.rmtree(OUT)"

CASES = [
    *twins(
        "a step at import",
        CLEARS,
        loud={
            "in a helper": (RMTREE, "def reset(path):\n    shutil.rmtree(path)\nreset(OUT)"),
            "if it is there": (RMTREE, "if os.path.exists(OUT):\n    shutil.rmtree(OUT)"),
            "an open log": (RMTREE, "LOG = open('log', 'w')"),
            "a log's handler": (RMTREE, "logging.basicConfig(filename='log', filemode='w')"),
            "a header": (RMTREE, "def note():\n    open(OUT, 'a').write('b')\nopen(OUT, 'w').write('a')"),
            "a new folder": (RMTREE, "os.mkdir(OUT)"),
        },
        quiet={
            "guarded": (RMTREE, f"if __name__ == '__main__':\n    {RMTREE}"),
            "in the parent only": (RMTREE, f"if mp.parent_process() is None:\n    {RMTREE}"),
            "no workers": ("num_workers=2", "num_workers=0"),
            "forked": ("num_workers=2", "num_workers=2, multiprocessing_context='fork'"),
            "scratch": (RMTREE, "shutil.rmtree('unpacked')"),
            "appending": (RMTREE, "LOG = open('log', 'a')"),
            "the same file again": (RMTREE, "with open('settings', 'w') as file:\n    file.write('a')"),
            "may exist": (RMTREE, "os.makedirs(OUT, exist_ok=True)"),
            "tested": (RMTREE, "if not os.path.isdir(OUT):\n    os.mkdir(OUT)"),
        },
    ),
    *twins(
        "a timestamp in another module",
        STAMPED,
        quiet={
            "passed on": ("FOLDER, name", "name", '["a"]', "[FOLDER]"),
            "only printed": ('open(os.path.join(FOLDER, name), "w").close()', "print(FOLDER)"),
            "inherited": ('time.strftime("%H%M%S")', 'os.environ.setdefault("STAMP", time.strftime("%H%M%S"))'),
        },
    ),
    *twins(
        "a global list",
        APPENDS,
        loud={
            "a dict": ("[]", "{}", "SCORES.append(len(text))", "SCORES[text] = 1"),
            "a counter": ("[]", "0", "SCORES.append(len(text))", "global SCORES\n    SCORES += 1"),
            "an array": ("[]", "np.zeros(4)", "SCORES.append(len(text))", "SCORES[0] = 1"),
            "read in a helper": ("    print(SCORES)", "    show()\ndef show():\n    print(len(SCORES))"),
        },
        quiet={
            "threads": ("mp.Pool()", "ThreadPool()"),
            "never read": ("print(SCORES)", "pass"),
            "read before": ("    print(SCORES)", "", "    with", "    print(SCORES)\n    with"),
            "the parent fills it": ('pool.map(score, ["a"])', 'SCORES.extend(pool.map(score, ["a"]))'),
            "the parent runs it too": ("    print(SCORES)", "    score('b')\n    print(SCORES)"),
            "a manager's": ("[]", "mp.Manager().list()"),
        },
    ),
    *twins(
        "an argument",
        """
        def fill(results, index):
            results[index] = 1  # expect: MP206
        def main():
            results = [None] * 2
            worker = mp.Process(target=fill, args=(results, 0))
            worker.start()
            worker.join()
            return sum(results)
        """,
        quiet={
            "shared": ("[None] * 2", "mp.Array('i', 2)"),
            "real content": ("[None] * 2", "[4, 5]"),
            "a thread": ("mp.Process", "threading.Thread"),
        },
    ),
    *twins(
        "a process's attribute",
        """
        class Job(mp.Process):
            answer = None
            def run(self):
                self.answer = 42  # expect: MP206
        def main():
            job = Job()
            job.start()
            job.join()
            print(job.answer)
        """,
        quiet={"a thread": ("mp.Process", "threading.Thread")},
    ),
    *twins(
        "a dataset's counter",
        COUNTS,
        loud={"a list": ("= 0", "= []", "self.broken += 1", "self.broken.append(index)")},
        quiet={
            "no workers": ("num_workers=2", "num_workers=0"),
            "another dataset": ("print(images.broken)", "print(Images().broken)"),
            "a lazy handle": (
                *("= 0", "= None", "self.broken += 1", "if self.broken is None:\n            self.broken = open('a')"),
                *("print(images.broken)", "if images.broken is not None:\n        images.broken.close()"),
            ),
        },
    ),
    *twins(
        "a change between epochs",
        CURRICULUM,
        loud={
            "a store": ("crops.resize(epoch)", "crops.size = epoch"),
            "through the loader": ("crops.resize(epoch)", "loader.dataset.size = epoch"),
            "in place": ("crops.resize(epoch)", "crops.mix()"),
            "in one epoch": ("crops.resize(epoch)", "if epoch == 2:\n            crops.resize(16)"),
            "whenever there are workers": ("persistent_workers=True", "persistent_workers=workers > 0"),
        },
        quiet={
            "fresh workers": (", persistent_workers=True", ""),
            "unread": ("crops.resize(epoch)", "crops.label = epoch"),
            "another dataset": ("crops.resize(epoch)", "Crops().resize(epoch)"),
            "the same each time": ("crops.resize(epoch)", "crops.resize(16)"),
            "a new loader": (
                "        run_pass(loader)",
                "        loader = DataLoader(crops, num_workers=2, persistent_workers=True)\n        run_pass(loader)",
            ),
            "shared memory": (
                "self.size = 8",
                "self.size = mp.Value('i')",
                "self.size = size",
                "self.size.value = size",
            ),
        },
    ),
    *twins(
        "a change in a Lightning hook",
        """
        import lightning as L
        class Crops(Dataset):
            def resize(self, size):
                self.size = size
            def __getitem__(self, index):
                return self.size
        class Model(L.LightningModule):
            def train_dataloader(self):
                return DataLoader(Crops(), num_workers=2, persistent_workers=True)
            def on_train_epoch_start(self):
                self.trainer.train_dataloader.dataset.resize(self.current_epoch)  # expect: MP207
        L.Trainer().fit(Model())
        """,
        quiet={"reloaded": ("L.Trainer()", "L.Trainer(reload_dataloaders_every_n_epochs=1)")},
    ),
    *twins(
        "a join before the reads",
        JOINS,
        loud={
            "one long list": (ONE_PUT, "queue.put([len(path) for path in paths])"),
            "one large array": (ONE_PUT, "queue.put(np.zeros((512, 512)))"),
            "a list that grows": (
                ONE_PUT,
                "rows = []\n    for path in paths:\n        rows.append(path)\n    queue.put(rows)",
            ),
        },
        quiet={
            "one number": (ONE_PUT, "queue.put((1, len(paths)))"),
            "a few": ("in paths:", "in range(10):"),
            "a small array": (ONE_PUT, "queue.put(np.zeros(3))"),
            "a timeout": ("join()", "join(5)"),
            "a manager's": ("mp.Queue()", "mp.Manager().Queue()"),
            "read first": ("        worker.start()", "        worker.start()\n        queue.get()"),
            "a thread reads": (
                "    workers =",
                "    threading.Thread(target=lambda: queue.get()).start()\n    workers =",
            ),
        },
    ),
    *twins(
        "no workers on one platform",
        OPTIONS,
        loud={
            "prefetching": ("persistent_workers=True", "prefetch_factor=4"),
            "a timeout": ("persistent_workers=True", "timeout=30"),
            "no count at all": ("num_workers=workers, ", ""),
            "in a dict": ("persistent_workers=True", "**{'persistent_workers': True}"),
        },
        quiet={
            "it follows": ("persistent_workers=True", "persistent_workers=workers > 0"),
            "not a target": platforms("linux"),
            "the user's choice": ('0 if sys.platform == "win32" else 4', "vendor.workers()"),
            "tested": ('sys.platform == "win32"', "rows", "    return", "    if workers:\n        return"),
            "added if there are any": (
                *("    return", "    more = {'persistent_workers': True} if workers else {}\n    return"),
                *("persistent_workers=True", "**more"),
            ),
            "the old default": (
                *("persistent_workers=True", "prefetch_factor=2"),
                {"requirements.txt": "torch==1.12.1\n"},
            ),
        },
    ),
    *twins(
        "shuffle and a sampler",
        SAMPLED,
        loud={"a batch sampler": ("sampler=sampler", "batch_sampler=sampler")},
        quiet={
            "each caller gives one": ("RandomSampler(rows))", "RandomSampler(rows), False)\n    build(rows)"),
            "it follows": ("shuffle=shuffle", "shuffle=shuffle and sampler is None"),
            "turned off": ("    return", "    if sampler is not None:\n        shuffle = False\n    return"),
        },
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_rule(files, select, assert_findings):
    assert_findings(files, select)

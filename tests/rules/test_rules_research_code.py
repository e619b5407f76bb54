"""Habits of research code: classes chosen by name, scripts inside packages, loaders for several splits."""

import pytest
from rule_twins import twins

CASES = [
    *twins(
        "option of a parser that is run in either of two branches",
        """
        def parse(given=None):
            parser = argparse.ArgumentParser()
            parser.add_argument("--plain", type=int, default=1)
            if given is not None:
                options = parser.parse_args(given)
            else:
                options = parser.parse_args()
            return options
        def main():
            collate = list if parse().plain else lambda batch: batch  # expect: MP102
            return DataLoader([1], num_workers=2, collate_fn=collate)
        """,
        quiet={"a constant": ("parse().plain", "1"), "`bool` of any word": ("int, default=1", "bool, default=True")},
    ),
    *twins(
        "method that is called on another instance",
        """
        class Slides:
            def plan(self):
                self.folds = (fold for fold in range(5))  # expect: MP104
        def main():
            whole, part = Slides(), Slides()
            part.plan()
            return list(DataLoader(part, num_workers=2))
        """,
        loud={"on none": ("    part.plan()\n", "")},
        quiet={"on the other": ("part.plan()", "whole.plan()")},
    ),
    *twins(
        "second instance of a class whose loaders have no workers",
        """
        class Clips(Dataset):
            def __init__(self):
                self.scale = lambda clip: clip / 255  # expect: MP102
            def __getitem__(self, index):
                return self.scale(index)
        def main(numbers):
            print(len(Clips()))
            return DataLoader(Clips(), num_workers=0), DataLoader(numbers, num_workers=2)
        """,
        quiet={"the other loader gets something else": ("DataLoader(numbers,", "DataLoader([1, 2],")},
    ),
    *twins(
        "CUDA on the way to the fork",
        """
        def work():
            torch.zeros(1).cuda()  # expect: MP302
        def main(alone):
            if alone:
                torch.cuda.set_device(0)
            if not os.environ.get("OFF"):
                mp.Process(target=work).start()
        """,
        quiet={"in the other arm": ('if not os.environ.get("OFF"):', "else:")},
    ),
    *twins(
        "a loader or a pair of them",
        """
        def build(both):
            loader = DataLoader([1, 2], num_workers=2)
            return (loader, loader) if both else loader
        train, test = build(os.environ.get("BOTH"))
        list(train)  # expect: MP201
        """,
        quiet={"only unpacked": ("list(train)", "")},
    ),
    *twins(
        "type of a dataset decides on workers",
        """
        class Rows(IterableDataset):
            def __iter__(self):  # expect: MP505
                yield from range(9)
        def load(rows):
            if isinstance(rows, Dataset):
                return DataLoader(rows, num_workers=2)
            return DataLoader(rows)
        def main():
            return list(load(Rows()))
        """,
        loud={"no length": ("isinstance(rows, Dataset)", "not hasattr(rows, '__len__')")},
        quiet={
            "a library's class": ("isinstance(rows, Dataset)", "not isinstance(rows, IterableDataset)"),
            "a method": ("isinstance(rows, Dataset)", "not hasattr(rows, '__iter__')"),
        },
    ),
    *twins(
        "script inside an installable package",
        {
            "setup.py": "",
            "kit/__init__.py": "",
            "kit/feed.py": "def loader():\n    return DataLoader([1], num_workers=2)\n",
            "kit/train.py": "from feed import loader\nfor batch in loader():  # expect: MP201\n    print(batch)\n",
        },
        quiet={"a module, so `feed` is another package": ("from feed", "from . import feed as own\nfrom feed")},
    ),
    *twins(
        "archive of arrays",
        """
        class Scans(Dataset):
            def __init__(self, path):
                self.arrays = np.load(path)  # expect: MP104, MP503
            def __getitem__(self, index):
                return self.arrays["image"][index]
        def main(path):
            return list(DataLoader(Scans(path), num_workers=2))
        """,
        loud={"by its name": ("np.load(path)", "np.load(f'{path}.npz', allow_pickle=True)", '"image"', "str(index)")},
        quiet={
            "one array": ('["image"]', ""),
            "a table": ("np.load(path)", "np.load(path + '.npy')"),
            "a pickled dict": ("np.load(path)", "np.load(path, allow_pickle=True)"),
            "read at once": ("np.load(path)", "dict(np.load(path))"),
        },
    ),
    *twins(
        "library dataset chosen by name",
        """
        import torchvision
        def main(name):
            images = torchvision.datasets.__dict__[name]("data", transform=lambda image: image)  # expect: MP102
            return list(DataLoader(images, num_workers=2))
        """,
        loud={"getattr": ("torchvision.datasets.__dict__[name]", "getattr(torchvision.datasets, name)")},
        quiet={"another library": ("torchvision.datasets", "vendor.datasets")},
    ),
    *twins(
        "own dataset chosen by name",
        {
            "sets.py": """
            class Faces(Dataset):
                def __init__(self, transform):
                    self.transform = transform
            """,
            "main.py": """
            import sets
            def main(name):
                faces = getattr(sets, name)(lambda face: face)  # expect: MP102
                return list(DataLoader(faces, num_workers=2))
            """,
        },
        loud={"__dict__": ("getattr(sets, name)", "sets.__dict__[name]")},
        quiet={"not kept": ("self.transform = transform", "self.first = transform(0)")},
    ),
    *twins(
        "graph dataset that reads in `get`",
        """
        import torch_geometric
        class Graphs(torch_geometric.data.Dataset):
            def __init__(self):
                super().__init__()
                self.noise = np.random.default_rng(0)  # expect: MP504
            def get(self, index):
                return self.noise.normal()
        def main():
            return list(torch_geometric.loader.DataLoader(Graphs(), num_workers=2))
        """,
        quiet={"another method": ("def get(", "def sample(")},
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_research_code(files, select, assert_findings):
    assert_findings(files, select)


def test_an_assert_before_nccl_is_no_branch(assert_findings):
    (finding,) = assert_findings("""
        import torch
        def main(rows):
            assert torch.cuda.is_available()
            torch.distributed.init_process_group("nccl")
            return torch.utils.data.DataLoader(rows, num_workers=2, collate_fn=lambda batch: batch)  # expect: MP102
        """)
    assert finding.fails == "on Python 3.14+"


def test_loader_class_from_a_star_import_in_a_large_project(assert_findings):
    main = "from common import *\ndef main():\n"
    main += "    DataLoader([1], num_workers=2, collate_fn=lambda b: b)  # expect: MP102\n"
    common = "from torch.utils.data import DataLoader\n"
    assert_findings({"main.py": main, "common.py": common, "weights.py": "# " + "padding " * 70_000})


def test_one_generator_is_one_finding_however_many_objects_hold_it(assert_findings):
    source = "import torch\ndef folds(n):\n    yield n\nclass Slides:\n    def __init__(self, n):\n"
    source += "        self.folds = folds(n)  # expect: MP104\ndef main():\n"
    assert_findings(
        source + "".join(f"    torch.utils.data.DataLoader(Slides({n}), num_workers=2)\n" for n in range(12))
    )


def test_a_global_function_that_a_function_defines(assert_findings):
    (finding,) = assert_findings("""
        import multiprocessing
        def main():
            global work
            def work(item): ...  # expect: MP105
            multiprocessing.Pool().map(work, [1])
        """)
    assert finding.advice == "define it at module level"


CYCLES = {
    "context": """
        import multiprocessing
        class Runner:
            def __init__(self):
                self.context = "spawn"
            def prepare(self):
                for _ in range(2):
                    self.context = multiprocessing.get_context(self.context)
            def run(self):
                self.context.Process(target=lambda: 1).start()  # expect: MP102
        """,
    "device": """
        import multiprocessing, torch
        class Runner:
            def prepare(self):
                self.device = torch.device(self.device)
            def reset(self):
                self.device = "cuda"
            def work(self):
                torch.zeros(1).to(self.device)  # expect: MP302
            def run(self):
                torch.cuda.init()
                multiprocessing.Process(target=self.work).start()
        """,
    "context manager": """
        import multiprocessing, torch
        def main(first, second):
            for _ in range(2):
                first = first if second else second
                with first:
                    output = torch.nn.Linear(1, 1)(torch.ones(1))  # expect: MP301
                multiprocessing.Pool().apply(print, [output])
        """,
}


@pytest.mark.parametrize("name", CYCLES)
def test_a_value_that_is_made_from_itself(name, assert_findings):
    assert_findings(CYCLES[name])

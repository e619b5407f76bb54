"""Projects of any size, each with a fault that is only found by following the whole shape."""

from __future__ import annotations

from collections.abc import Callable

Files = dict[str, str]
_PER_FILE = 10


def call_chain(size: int) -> Files:
    """A lambda is handed down through `size` functions to a pool."""
    files = {}
    modules = size // _PER_FILE
    for module in range(modules):
        first = module * _PER_FILE
        steps = (
            f"def step{n}(work, items):\n    items = list(items)\n    return step{n + 1}(work, items)\n"
            for n in range(first, first + _PER_FILE)
        )
        files[f"part{module}.py"] = "\n\n".join([f"from part{module + 1} import step{first + _PER_FILE}\n", *steps])
    files[f"part{modules}.py"] = (
        f"import multiprocessing\n\n\ndef step{modules * _PER_FILE}(work, items):\n"
        "    with multiprocessing.Pool(2) as pool:\n        return pool.map(work, items)\n"
    )
    files["main.py"] = 'from part0 import step0\n\nif __name__ == "__main__":\n    step0(lambda x: x, range(9))\n'
    return files


def class_tree(size: int) -> Files:
    """`size` subclasses override what a base class gives to a loader. The last returns a lambda."""
    files = {
        "base.py": "from torch.utils.data import DataLoader\n\n\nclass Task:\n    def loader(self, data):\n"
        "        return DataLoader(data, num_workers=2, collate_fn=self.collator())\n"
    }
    for n in range(size):
        name = f"tasks{n // _PER_FILE}.py"
        result = f"lambda batch: collate{n}(batch)" if n == size - 1 else f"collate{n}"
        files[name] = files.get(name, "from base import Task\n") + (
            f"\n\ndef collate{n}(batch):\n    return batch[:{n}]\n\n\n"
            f"class Task{n}(Task):\n    def collator(self):\n        return {result}\n"
        )
    return files


def many_scripts(size: int) -> Files:
    """`size` scripts share one helper that starts a pool. The last gives it a lambda."""
    files = {
        "helper.py": "import multiprocessing\n\n\ndef run_all(work, items):\n"
        "    with multiprocessing.Pool(2) as pool:\n        return pool.map(work, items)\n"
    }
    for n in range(size):
        work = "lambda x: work(x)" if n == size - 1 else "work"
        files[f"script{n}.py"] = (
            f"from helper import run_all\n\n\ndef work(x):\n    return x + {n}\n\n\n"
            f'def main():\n    print(run_all({work}, range(9)))\n\n\nif __name__ == "__main__":\n    main()\n'
        )
    return files


SHAPES: dict[str, Callable[[int], Files]] = {
    "long call chain": call_chain,
    "wide class tree": class_tree,
    "many scripts": many_scripts,
}

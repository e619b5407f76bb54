"""What a package hands its users is checked, though the package holds no boundary."""

import pytest

PACKAGING = {"pyproject.toml": '[project]\nname = "kit"\n', "kit/__init__.py": ""}

OFFERS = {
    "a function returns a pipeline": """
        from torchvision import transforms

        def _build(scale):
            return transforms.Compose([transforms.Lambda(lambda image: image * scale)])  # expect: MP102

        def preprocessing(scale):
            return _build(scale)
        """,
    "a class only applies a pipeline": """
        from torchvision import transforms

        class TwoViews:
            def __init__(self):
                self.view = transforms.Compose([lambda image: image.convert("RGB")])  # expect: MP102
            def __call__(self, image):
                return [self.view(image), self.view(image)]
        """,
    "a subclass of a library's transform": """
        from monai.transforms import Transform

        class Scale(Transform):
            def __init__(self, factor):
                def scale(image):  # expect: MP101
                    return image * factor
                self.scale = scale
        """,
    "the kin of what a dataset holds": """
        from collections import defaultdict
        from torch.utils.data import Dataset

        class Step:
            def __call__(self, row):
                return row

        class Count(Step):
            def __init__(self):
                self.seen = defaultdict(lambda: 0)  # expect: MP102

        class Rows(Dataset):
            def __init__(self):
                self.step = Step()
            def __getitem__(self, index):
                return self.step(index)
        """,
    "a transform holds a member of a misnamed enum": """
        import enum
        from monai.transforms import Transform

        Mode = enum.Enum("Modes", "NEAREST LINEAR")  # expect: MP106

        class Resize(Transform):
            def __init__(self, mode=Mode.LINEAR):
                self.mode = mode
        """,
    "a reader that provides for being pickled": """
        class Records:
            def __init__(self, path):
                self.file = open(path, "rb")  # expect: MP503
            def __getstate__(self):
                return {"path": self.file.name}
            def __len__(self):
                return 4
            def __getitem__(self, index):
                self.file.seek(index * 8)
                return self.file.read(8)
        """,
    "a stream of files": """
        from torch.utils.data import IterableDataset

        class Lines(IterableDataset):
            def __init__(self, path):
                self.path = path
            def __iter__(self):  # expect: MP505
                with open(self.path) as file:
                    yield from file
        """,
    "an exception beside one that is made to be pickled": """
        class BadRow(ValueError):
            def __init__(self, row, reason):
                super().__init__(f"{row}: {reason}")
                self.row, self.reason = row, reason
            def __reduce__(self):
                return BadRow, (self.row, self.reason)

        class BadColumn(ValueError):  # expect: MP107
            def __init__(self, column, reason):
                super().__init__(f"{column}: {reason}")

        def check(column):
            raise BadColumn(column, "empty")
        """,
}
NOT_FOR_WORKERS = {
    "a private pipeline": """
        from torchvision import transforms

        def _build():
            return transforms.Compose([lambda image: image])
        """,
    "a predictor's own preprocessing": """
        from torchvision import transforms

        class Predictor:
            def __init__(self, model):
                self.model = model
                self.prepare = transforms.Compose([lambda image: image])
            def __call__(self, image):
                return self.model(self.prepare(image))
        """,
    "what the package gives a transform that it runs in place": """
        from monai.transforms import Transform

        class Apply(Transform):
            def __init__(self, function):
                self.function = function

        def double(image):
            return Apply(lambda image: image * 2)(image)
        """,
    "a reader in a package with no loaders": """
        class Records:
            def __init__(self, path):
                self.file = open(path, "rb")
            def __len__(self):
                return 4
            def __getitem__(self, index):
                self.file.seek(index * 8)
                return self.file.read(8)
        """,
    "a stream of what the user passes in": """
        from torch.utils.data import IterableDataset

        class Doubled(IterableDataset):
            def __init__(self, rows):
                self.rows = rows
            def __iter__(self):
                for row in self.rows:
                    yield row * 2
        """,
    "a stream that the package reads in place": """
        from torch.utils.data import IterableDataset

        class Lines(IterableDataset):
            def __iter__(self):
                yield from open("lines.txt")

        def count():
            return sum(1 for line in Lines())
        """,
    "a stream with a hook that shards it": """
        from torch.utils.data import IterableDataset, get_worker_info

        class Lines(IterableDataset):
            def __init__(self, paths):
                self.paths = paths
            def __iter__(self):
                for path in self.paths:
                    yield from open(path)

        def take_share(_):
            info = get_worker_info()
            info.dataset.paths = info.dataset.paths[info.id :: info.num_workers]
        """,
    "an exception with no sign that it crosses": """
        class BadColumn(ValueError):
            def __init__(self, column, reason):
                super().__init__(f"{column}: {reason}")

        def check(column):
            raise BadColumn(column, "empty")
        """,
}


@pytest.mark.parametrize("name", OFFERS)
def test_a_package_answers_for_what_it_offers(name, assert_findings):
    assert assert_findings(PACKAGING | {"kit/parts.py": OFFERS[name]})


@pytest.mark.parametrize("name", OFFERS)
def test_a_script_offers_nothing(name, assert_findings):
    assert_findings(OFFERS[name].replace("# expect:", "#"))


def test_a_loader_of_the_package_that_forks_excuses_no_offer(assert_findings):
    loader = """
        from torch.utils.data import DataLoader
        def load(rows):
            return DataLoader(rows, num_workers=2, multiprocessing_context="fork")
        """
    files = {"kit/parts.py": OFFERS["a function returns a pipeline"], "kit/loading.py": loader}
    assert assert_findings(PACKAGING | files, "MP102")


@pytest.mark.parametrize("name", NOT_FOR_WORKERS)
def test_the_rest_of_a_package_is_left_alone(name, assert_findings):
    assert_findings(PACKAGING | {"kit/parts.py": NOT_FOR_WORKERS[name]})

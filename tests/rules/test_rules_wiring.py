"""The ways in which projects put themselves together at run time."""

import pytest
from rule_twins import twins

SOURCES = """
    class Plain(Source):
        pass
    class Locked(Source):
        def __init__(self):
            self.gate = threading.Lock()  # expect: MP104
    def main():
        mp.Process(target=print, args=(Source.kinds[sys.argv[1]](),)).start()
    """
BY_NAME = {"loud": {"named": ("sys.argv[1]", "'Locked'")}, "quiet": {"the other is named": ("sys.argv[1]", "'Plain'")}}

CASES = [
    *twins(
        "__init_subclass__",
        """
    class Source:
        kinds = {}
        def __init_subclass__(cls):
            cls.kinds[cls.__name__] = cls"""
        + SOURCES,
        **BY_NAME,
    ),
    *twins(
        "a metaclass",
        """
    class Listed(type):
        kinds = {}
        def __new__(meta, name, bases, body):
            made = super().__new__(meta, name, bases, body)
            meta.kinds[name] = made
            return made
    class Source(metaclass=Listed):
        pass"""
        + SOURCES,
        **BY_NAME,
    ),
    *twins(
        "a module named by a prefix",
        {
            "main.py": """
            import importlib
            def main(name):
                mp.Pool().map(importlib.import_module(f"steps.{name}").make(), [1])
            """,
            "steps/scale.py": "def make():\n    return lambda n: n * 2  # expect: MP102\n",
            "steps/same.py": "def make():\n    return abs\n",
        },
        loud={
            "a sum": ('f"steps.{name}"', '"steps." + name'),
            "format": ('f"steps.{name}"', '"steps.{}".format(name)'),
        },
        quiet={"the name is known": ("def main(name):", "def main():\n    name = 'same'")},
    ),
    *twins(
        "a computed attribute",
        """
        from types import MethodType
        class Table:
            def __init__(self, columns):
                for column in columns:
                    setattr(self, f"by_{column}", MethodType(lambda table: column, self))  # expect: MP102
        def main():
            mp.Pool().map(print, [Table(["age"])])
        """,
        quiet={"plain data": ("MethodType(lambda table: column, self)", "column")},
    ),
    *twins(
        "an aliased base",
        """
        from torch.utils.data import Dataset
        Base = Dataset[int]
        class Rows(Base):
            def __init__(self):
                self.edit = lambda row: row  # expect: MP102
            def __getitem__(self, index):
                return index
        """,
        loud={"not subscripted": ("Base = Dataset[int]", "Base = Dataset")},
        quiet={"no dataset": ("Dataset[int]", "list[int]")},
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_wiring(files, select, assert_findings):
    assert_findings(files, select)

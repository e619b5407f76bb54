"""A finding needs the very object that crosses: not one that the worker makes, nor one that stays behind."""

import pytest
from rule_twins import twins

CASES = [
    *twins(
        "the keys of a dict",
        """
        def main():
            names = {"a": 1}.keys()  # expect: MP104
            mp.Process(target=print, args=(names,)).start()
        """,
        quiet={"sliced, as in Python 2": ("(names,)", "(names[:2],)")},
    ),
    *twins(
        "a connection in a global",
        """
        STORE = None
        class Store:
            def __init__(self):
                self.link = sqlite3.connect("rows.db")  # expect: MP503
            def get(self, key):
                return self.link.execute(key)
        def connect():
            global STORE
            STORE = Store()
        def fetch(key):
            return STORE.get(key)
        def main(alone):
            Store().get("all")
            connect()
            mp.Pool(4).map(fetch, ["a", "b"])
        """,
        quiet={"that the initializer replaces": ("Pool(4)", "Pool(4, initializer=connect)")},
    ),
    *twins(
        "a list that a library's callback makes",
        """
        class World:
            def __init__(self):
                vendor.register(self)
            def reset(self):
                self.scores = [None] * 4
            def step(self):
                self.scores[0] = 1  # expect: MP206
            def done(self):
                return all(self.scores)
        def launch(world):
            world.step()
        def main():
            world = World()
            world.reset()
            mp.Process(target=launch, args=(world,)).start()
            print(world.done())
        """,
        quiet={"on the worker's own object": ("    world.step()", "    World().step()")},
    ),
    *twins(
        "one column of a table",
        """
        def main():
            rows = [(threading.Lock(), "a"), (None, "b")]  # expect: MP104
            locks, names = zip(*rows)
            mp.Process(target=print, args=(locks,)).start()
        """,
        loud={"by its position": ("(locks,)", "(list(zip(*rows))[0],)")},
        quiet={"the other": ("(locks,)", "(names,)"), "the other by position": ("(locks,)", "(list(zip(*rows))[1],)")},
    ),
    *twins(
        "an instance that a method derives",
        """
        class Rows:
            def __init__(self, source):
                self.source = source
            def save(self):
                return Rows("rows.txt")
            def odd(self):
                return Rows(row for row in self.source)  # expect: MP104
            def shuffle(self):
                mp.Pool().apply(print, (self,))
        """,
        loud={"and passes on": ("self.source)", "self.source).save()", 'Rows("rows.txt")', "self")},
        quiet={"and uses up": ("self.source)", "self.source).save()")},
    ),
    *twins(
        "a counter that the worker sets",
        """
        class Counter:
            def __init__(self):
                self.value = 0
        def scan(counter):
            counter.value = 5  # expect: MP206
        def main(threads):
            counter, kind = Counter(), mp.Process
            kind(target=scan, args=(counter,)).start()
            print(counter.value)
        """,
        quiet={
            "and is shared unless there are threads": (
                "    counter, kind = Counter(), mp.Process",
                "    counter, kind = mp.Manager().Value('Q', 0), mp.Process\n"
                "    if threads:\n        counter, kind = Counter(), vendor.Thread",
            )
        },
    ),
    *twins(
        "a dataset that no loader is seen to get",
        """
        class Rows(Dataset):
            def __init__(self):
                self.change = lambda row: row  # expect: MP102
            def __getitem__(self, index):
                return self.change(index)
        def main():
            rows = Rows()
            print(rows[0])
            vendor.fit(rows)
        """,
        quiet={
            "becomes an array": ("vendor.fit", "np.array"),
            "beside a loader of something unknown": ("vendor.fit(rows)", "DataLoader(vendor.rows(), num_workers=2)"),
        },
    ),
    *twins(
        "a file that is opened on first use",
        """
        class Rows(Dataset):
            file = None
            def read(self):
                if self.file is None:
                    self.file = open("rows.txt")  # expect: MP104
                return self.file.name
            def __getitem__(self, index):
                return self.read()
            def names(self):
                return [self.read()]
        def main():
            rows = Rows()
            rows.names()
            list(DataLoader(rows, num_workers=2))
        """,
        quiet={"and only by workers": ("rows.names()", "pass")},
    ),
    *twins(
        "a script that tries out its dataset",
        {
            "rows.py": """
            class Rows(Dataset):
                def __init__(self, change):
                    self.change = change
                def __getitem__(self, index):
                    return self.change(index)
            if __name__ == "__main__":
                rows = Rows(lambda row: row)  # expect: MP102
                vendor.fit(rows)
            """,
            "main.py": """
            import rows
            def main():
                DataLoader(vendor.build(rows.Rows), num_workers=2)
            """,
        },
        quiet={
            "and only indexes it": ("vendor.fit(rows)", "print(rows[0])"),
            "in a loop": ("vendor.fit(rows)", "for row in rows: print(row)"),
        },
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_whose_object(files, select, assert_findings):
    assert_findings(files, select)

"""MP201 and MP203."""

import pytest
from fix_support import clean, fix_marked, printed_under_fork, run_script

START = "with «Pool(1)» as pool:\n    print(pool.map(task, [1, 2]))\n"

SCRIPTS = {
    "table filled by a loop, a method and a function": """
        TABLE = {}
        def fill(table):
            table[0] = "zero"
        def more():
            TABLE[9] = "nine"
        print("filling")
        for n in range(1, 3):
            TABLE[n] = str(n)
        TABLE.update({5: "five"})
        fill(TABLE)
        more()
        def task(n):
            return sorted(TABLE.items())
    """,
    "arguments that the worker reads": """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--by", type=int, default=3)
        args = parser.parse_args()
        print(args)
        def helper(n):
            return n * args.by
        def task(n):
            return helper(n)
    """,
    "global set through a function": """
        def configure():
            global by
            by = 7
        configure()
        print("configured")
        def task(n):
            return n * by
    """,
    "path edit, optional import and patched module": """
        import os, string, sys
        here = os.path.dirname(os.path.abspath(__file__))
        print("starting")
        sys.path.insert(0, os.path.join(here, "nowhere"))
        try:
            import not_installed
        except ImportError:
            not_installed = None
        string.digits = "patched"
        def task(n):
            return string.digits, not_installed
    """,
    "function redefined after its first use": """
        def label():
            return "first"
        print(label())
        def label():
            return "second"
        print(label())
        def task(n):
            return label()
    """,
    "default and class body read earlier work": """
        size = len("abcd")
        print(size)
        class Box:
            size = size
        def task(n, by=size):
            return n * by * Box.size
    """,
    "calls that only look at a table": """
        import json, sys
        TABLE, NAME = {1: 2}, "x"
        class Scale:
            by = 1
            def grow(self):
                self.by += 1
            def describe_it(self):
                print(self.by)
        def show(title, table):
            print(title, table)
        scale = Scale()
        scale.grow()
        scale.describe_it()
        show(NAME, TABLE)
        json.dump(TABLE, sys.stdout)
        def task(n):
            return TABLE, scale.by, NAME
    """,
    "table changed through other names": """
        ROWS = [{"n": 1}, {"n": 2}]
        for row in ROWS:
            row["n"] *= 2
        first = ROWS[0]
        first["m"] = 0
        print(first)
        def task(n):
            return ROWS
    """,
    "guard with an else": """
        def task(n):
            return n
        print("a")
        if __name__ == "__main__":
            print("b")
        else:
            pass
    """,
}


def guard(folder, source, **hints):
    return fix_marked(folder, "MP201", source, **{"child_functions": ["task"], **hints})


@pytest.mark.parametrize("name", SCRIPTS)
def test_guarded_script_prints_the_same_under_spawn(tmp_path, name):
    outcome = guard(tmp_path, "from multiprocessing import Pool\n" + clean(SCRIPTS[name]) + START)
    assert outcome.grade == "safe", outcome.reason or outcome.fix.message
    assert run_script(tmp_path, outcome.after, "spawn") == printed_under_fork(tmp_path, outcome.before)


def test_one_guard_with_comments_strings_and_tabs_kept(tmp_path):
    before = (
        "import lib\n\n# Load.\ndata = lib.load('''a\n  b''')\n\n\n# Trains.\ndef train():\n\treturn data\n\n\n"
        "# Go.\nfor x in «lib.loader(data)»:\n\ttrain()\n# The end."
    )
    after = (
        'import lib\n\n\n# Trains.\ndef train():\n\treturn data\n\n\nif __name__ == "__main__":\n'
        "\t# Load.\n\tdata = lib.load('''a\n  b''')\n\n\t# Go.\n\tfor x in lib.loader(data):\n\t\ttrain()\n# The end."
    )
    assert guard(tmp_path, before).after == after


@pytest.mark.parametrize("reader", ["LEVEL = lib.level", "def task(n, by=os.environ['BY']): ..."])
def test_read_of_a_module_is_not_moved_ahead_of_work(tmp_path, reader):
    after = guard(tmp_path, f"import os, lib\nlib.load()\n{reader}\n{START}").after
    assert after.index("    lib.load()") < after.index(reader)


@pytest.mark.parametrize("call", ["OUT.mkdir()", "OUT.write_text('')"])
def test_workers_do_not_make_the_output_again(tmp_path, call):
    source = f"from multiprocessing import Pool\nfrom pathlib import Path\nOUT = Path('out')\n{call}\n"
    outcome = guard(tmp_path, f"{source}def task(n):\n    return OUT.exists()\n{START}")
    assert (outcome.grade, f"    {call}" in outcome.after) == ("safe", True)
    assert run_script(tmp_path, outcome.after, "spawn") == "[True, True]\n"


def test_library_import_is_not_moved_ahead_of_work(tmp_path):
    after = guard(tmp_path, "import lib\nlib.generate()\nimport generated\n«lib.run(generated)»\n").after
    assert after.index("lib.generate()") < after.index("import generated") < after.index("    lib.run")


@pytest.mark.parametrize(
    ("setup", "risk"),
    [
        ("import random\nBY = random.random()\n", "may get another value"),
        ("import time\ndef stamp():\n    return time.time()\nBY = stamp()\n", "may get another value"),
        ("def load():\n    return 1\nif load():\n    print('hi')\n    BY = 2\n", "prints"),
    ],
)
def test_value_that_workers_cannot_repeat_is_unsafe(tmp_path, setup, risk):
    outcome = guard(tmp_path, f"{setup}def task(n):\n    return n * BY\n{START}")
    assert outcome.grade == "unsafe"
    assert risk in outcome.fix.message


@pytest.mark.parametrize(
    ("source", "hints", "reason"),
    [
        ("def task(n):\n    return MEAN\nMEAN = «compute()»\nrun(task)\n", {"starts": [3, 4]}, "workers need `MEAN`"),
        ("ROWS = «compute()»\n", {"imported_names": ["ROWS"]}, "other modules need `ROWS`"),
        (f"def task(n):\n    return K\nK = 1\n{START}K = 2\nrun()\n", {"starts": [7]}, "between two starts"),
        (f"def load():\n    print(1)\nK = load()\ndef task(n):\n    return K\n{START}", {}, "prints or writes"),
        (f"def new():\n    os.mkdir('a')\nK = new()\ndef task(n):\n    return K\n{START}", {}, "writes files"),
        ("«compute()»\n", {"imported": True}, "just to run it"),
        (f"from multiprocessing import Lock\nL = Lock()\ndef task(n):\n    L.acquire()\n{START}", {}, "its own object"),
    ],
)
def test_no_guard_can_cure_it(tmp_path, source, hints, reason):
    assert reason in guard(tmp_path, source, **hints).reason


def set_method(folder, source, **hints):
    return fix_marked(folder, "MP203", source, **{"kind": "import", "is_script": True, **hints})


def test_start_method_moves_into_the_guard(tmp_path):
    outcome = set_method(tmp_path, """
        import multiprocessing as mp

        «mp.set_start_method("spawn")»


        def main():
            with mp.Pool(1) as pool:
                print(pool.map(abs, [-1]), mp.get_start_method())


        if __name__ == "__main__":
            main()
    """)  # fmt: skip
    assert outcome.grade == "safe"
    assert outcome.after.startswith("import multiprocessing as mp\n\n\ndef main")
    assert run_script(tmp_path, outcome.after, "fork") == "[1] spawn\n"


def test_start_method_stays_ahead_of_a_lock(tmp_path):
    source = 'import multiprocessing as mp\n«mp.set_start_method("spawn")»\nL = mp.Lock()\n'
    outcome = set_method(tmp_path, source + 'if __name__ == "__main__":\n    print(mp.get_start_method())\n')
    assert run_script(tmp_path, outcome.after, "fork") == "spawn\n"


@pytest.mark.parametrize(
    ("between", "stays_ahead"),
    [("import lib", True), ("class A:\n    lock = mp.Lock()", True), ("import os\ndef f():\n    mp.Lock()", False)],
)
def test_start_method_stays_ahead_of_code_that_may_need_it(tmp_path, between, stays_ahead):
    source = f'import multiprocessing as mp\n«mp.set_start_method("spawn")»\n{between}\n'
    after = set_method(tmp_path, source + 'if __name__ == "__main__":\n    main()\n').after
    assert (after.index("    mp.set_start_method") < after.index(between)) == stays_ahead


def test_start_method_of_a_library_or_set_twice_is_unsafe(tmp_path):
    source = 'import multiprocessing as mp\nif POSIX:\n    «mp.set_start_method("fork")»\n'
    assert "starts no processes" in set_method(tmp_path, source, is_script=False).reason
    outcome = set_method(tmp_path, source + "def run():\n    mp.Pool(mp.cpu_count())\n", is_script=False)
    assert outcome.grade == "unsafe"
    assert outcome.after.splitlines()[1:] == [
        '_MP_CONTEXT = mp.get_context("fork") if POSIX else mp',
        "def run():",
        "    _MP_CONTEXT.Pool(mp.cpu_count())",
    ]
    twice = set_method(tmp_path, '«mp.set_start_method("fork")»\n', kind="twice")
    assert (twice.grade, twice.after) == ("unsafe", 'mp.set_start_method("fork", force=True)\n')


def test_a_script_that_would_need_three_guards_is_declined(tmp_path):
    steps = "".join(f"lib.generate({n})\nimport made{n}\ndef task{n}(n):\n    return made{n}.f(n)\n" for n in range(3))
    outcome = guard(tmp_path, f"import lib\n{steps}«lib.run(task0, task1, task2)»\n")
    assert outcome.grade == "declined"


def test_a_script_that_reaches_too_much_is_declined(tmp_path, monkeypatch):
    source = f"BY = 2\ndef task(n):\n    return n * BY\n{START}"
    assert guard(tmp_path, source).grade == "safe"
    monkeypatch.setattr("mplint.fixes.guarding.guard_plan.MAX_WORK", 1)
    assert "too much code" in guard(tmp_path, source).reason

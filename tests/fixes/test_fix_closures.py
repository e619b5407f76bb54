"""MP101 and MP102. Each program runs as written under fork, and fixed under spawn, and must print the same."""

import textwrap

import pytest
from fix_support import clean, fix_marked, printed_under_fork, run_script

HARNESS = """
def run(target, *args, **kwargs):
    child = multiprocessing.Process(target=target, args=args, kwargs=kwargs)
    child.start()
    child.join()
    assert child.exitcode == 0


if __name__ == "__main__":
    main()
"""


def program(body):
    return f"import multiprocessing\n\n\n{clean(body).rstrip()}\n\n{HARNESS}"


def in_main(body):
    return "def main():\n" + textwrap.indent(clean(body), "    ")


def fix(folder, source, **hints):
    return fix_marked(folder, "MP102" if "«lambda" in source else "MP101", source, **hints)


SAFE = {
    "no captures": in_main("""
        def «greet»(name):
            print("hello", name)
        run(greet, "x")
    """),
    "rebound before use": in_main("""
        step = 1
        def «show»():
            print(step)
        step += 4
        run(show)
    """),
    "rebound between uses": in_main("""
        step = 1
        def «show»():
            print(step)
        run(show)
        step = 2
        run(show)
    """),
    "bound on one path only": in_main("""
        verbose = len("a") > 5
        if verbose:
            detail = "more"
        def «show»():
            print(detail if verbose else "brief")
        run(show)
    """),
    "nonlocal also changed in the parent": in_main("""
        count, other = 0, 5
        def «tick»():
            nonlocal count, other
            count += 1
            print(count, other)
        tick()
        run(tick)
        print(count)
    """),
    "sibling writes the variable": in_main("""
        level = 1
        def louder():
            nonlocal level
            level *= 3
        def «show»():
            print(level)
        louder()
        run(show)
    """),
    "mutual recursion with a later sibling": in_main("""
        yes, no = "even", "odd"
        def «even»(n):
            return print(yes) if n == 0 else odd(n - 1)
        def odd(n):
            return print(no) if n == 0 else even(n - 1)
        run(even, 5)
        odd(0)
    """),
    "own local hides a sibling's capture": in_main("""
        rate = 2
        scale = lambda n: n * rate
        def «show»():
            rate = 10
            print(list(map(scale, [rate])), scale(x for x in []) if not rate else "")
        run(show)
    """),
    "local default passed by position": in_main("""
        width = 4
        def «show»(text, pad=width, fill="."):
            '''Pads.'''
            print(text.rjust(pad, fill))
        run(show, "a")
        run(show, "a", 7)
    """),
    "mutable default is new in each call": """
        def job():
            def «collect»(item, seen=[]):
                seen.append(item)
                print(seen)
            collect(1)
            run(collect, 2)

        def main():
            job()
            job()
    """,
    "keyword named like a capture": in_main("""
        size = 3
        def «show»(**options):
            print(size, options)
        run(show, size=9)
    """),
    "keyword-only parameters": in_main("""
        size = 3
        def «show»(*, extra=1): print(size + extra)
        run(show, extra=2)
    """),
    "annotation names a local": in_main("""
        Row = list[int]
        def «show»(row: Row, later: "Later" = None) -> None:
            print(row)
        run(show, [1])
    """),
    "local imports": in_main("""
        import os.path, json as codec
        from math import floor, ceil
        def «show»(): print(codec.dumps(os.path.basename("a/b")), floor(1.5))
        run(show)
        print(ceil(0.5))
    """),
    "multi-line string keeps its text": in_main("""
        who = "you"
        def «show»():
            print(f'''one
            two {who}
        three''')
        run(show)
    """),
    "private names": """
        class _Till:
            __rate = 2
            def go(self):
                self.__sum = 4
                run(«lambda»: print(self.__sum * self.__rate))

        def main():
            _Till().go()
    """,
    "super and the class cell": """
        class Base:
            def word(self):
                return "base"

        class Child(Base):
            def word(self):
                def «show»(this):
                    print(super().word(), super(__class__, self).word())
                run(show, self)

        def main():
            Child().word()
    """,
    "defined in both branches": in_main("""
        word = "a"
        if word:
            def «show»():
                print(word)
        else:
            show = print
        run(show)
    """),
    "two levels deep": """
        def main(a=1):
            def middle(b):
                def «show»():
                    print(a, b)
                run(show)
            middle(2)
            a = 5
            middle(3)
    """,
    "name of a builtin": in_main("""
        def «format»(n):
            print(n)
        run(format, 1)
    """) + "\nprint(format(2, '03')) if __name__ == '__main__' else None",
    "name is read": in_main("""
        n = 1
        def «show»():
            print(n)
        print(show.__name__)
        run(show)
    """),
    "partial is taken": "partial = functools = 7\n" + in_main("""
        n = 1
        run(«lambda»: print(n, partial, functools))
    """),
    "started within the iteration": in_main("""
        for n in range(2):
            child = multiprocessing.Process(target=«lambda»: print(n))
            child.start()
            child.join()
    """),
    "early binding idiom": in_main("""
        for job in [«lambda» a=0, n=n: print(a, n) for n in range(2)]:
            run(job)
    """),
    "signature aligned with its bracket": in_main("""
        from fractions import Fraction
        n = 2
        def «show»(a: Fraction, /, b=(1, 2), *rest,
                 c=n, **options) -> None:
            print(a, b, rest, c, options, n)
        run(show, 1, 2, 3, z=4)
    """),
    "lambda over several rows": in_main("""
        n = 2
        run((«lambda» a:  # why
             print(a)
             if n
             else None), 5)
    """),
    "lambda with a name": in_main("""
        n = 2
        # Doubles.
        double = «lambda» a: print(a * n)  # twice
        run(double, 5)
    """),
    "lambda at module level": """
        double = «lambda» a: print(a * 2)
        def main():
            run(double, 5)
    """,
    "lambda that only binds": "def show(a, b, end):\n    print(a, b, end=end)\n" + in_main("""
        n = 2
        run(«lambda» b: show(n, b, end="!"), 5)
    """),
    "lambda that binds and is called by keyword": "def show(a, b):\n    print(a, b)\n" + in_main("""
        n = 2
        run(«lambda» item: show(n, item), item=5)
    """),
    "wrapper that is not a decorator": "import functools\n" + in_main("""
        def twice(function):
            @functools.wraps(function)
            def «wrapper»(*args):
                function(*args, *args)
            return wrapper
        print(twice(print).__name__)
        run(twice(print), 1)
    """),
    "neutral decorator": "from contextlib import contextmanager\n" + in_main("""
        n = 2
        @contextmanager
        def «give»():
            yield n
        run(use, give)
    """) + "def use(manager):\n    with manager() as value: print(value)",
}  # fmt: skip

UNSAFE = {
    "loop variable read late": in_main("""
        jobs = []
        for n in range(2):
            jobs.append(«lambda»: print(n))
        for job in jobs:
            run(job)
    """),
    "cached and recursive": "import functools\n" + in_main("""
        base = 1
        @functools.cache
        def «fib»(n):
            print(n)
            return base if n < 2 else fib(n - 1) + fib(n - 2)
        run(fib, 4)
    """),
    "cached with no captures": "import functools\n" + in_main("""
        @functools.lru_cache(maxsize=None)
        def «down»(n):
            print(n)
            return n and down(n - 1)
        run(down, 2)
    """),
}  # fmt: skip


@pytest.mark.parametrize("name", [*SAFE, *UNSAFE])
def test_fixed_program_runs_under_spawn(tmp_path, name):
    outcome = fix(tmp_path, program({**SAFE, **UNSAFE}[name]))
    assert outcome.grade == ("safe" if name in SAFE else "unsafe"), outcome.reason
    expected = printed_under_fork(tmp_path, outcome.before)
    assert expected
    assert run_script(tmp_path, outcome.after, "spawn") == expected


def test_lambda_under_the_guard_binds_the_guards_variables(tmp_path):
    outcome = fix(tmp_path, """
        import multiprocessing

        if __name__ == "__main__":
            import math
            base = int("3")
            with multiprocessing.Pool(1) as pool:
                print(pool.map(«lambda» n: math.pow(base, n), [1, 2]))
    """)  # fmt: skip
    assert run_script(tmp_path, outcome.after, "spawn") == "[3.0, 9.0]\n"


def test_attributes_are_bound_when_their_owner_cannot_be_pickled(tmp_path):
    outcome = fix(tmp_path, """
        import multiprocessing

        class Scaler:
            def go(self, k):
                self.pool, self.k = multiprocessing.Pool(1), 3
                print(self.pool.map(«lambda» n: n * self.k + k, [1, 2]))
                self.pool.terminate()

        if __name__ == "__main__":
            Scaler().go(10)
    """, unpicklable_captures=["self"])  # fmt: skip
    assert outcome.grade == "unsafe"
    assert run_script(tmp_path, outcome.after, "spawn") == "[13, 16]\n"


REWRITES = {
    "factory method": (
        '''
        """Tasks."""
        from __future__ import annotations

        import torch


        # The task.
        class Task:
          def encoder(self, size: int = 8):
            # Runs in workers.
            def «encode»(text: str, **options) -> list:
              """One text."""
              return self.run(text, size, **options)
              # No padding.
            return encode
        ''',
        '''
        """Tasks."""
        from __future__ import annotations

        from functools import partial

        import torch


        # Runs in workers.
        def _encode(self, size: int, /, text: str, **options) -> list:
          """One text."""
          return self.run(text, size, **options)
          # No padding.


        # The task.
        class Task:
          def encoder(self, size: int = 8):
            return partial(_encode, self, size)
        ''',
    ),
    "shebang stays first": (
        """
        #!/usr/bin/env python
        def load(n):
            return Loader(collate_fn=«lambda» rows: rows[:n])
        """,
        """
        #!/usr/bin/env python
        from functools import partial


        def _collate_fn(n, rows):
            return rows[:n]


        def load(n):
            return Loader(collate_fn=partial(_collate_fn, n))
        """,
    ),
    "default factory": ("x = defaultdict(«lambda»: 0)\n", "x = defaultdict(int)\n"),
    "item": (
        "import os\nimport sys\nLoader(collate_fn=«lambda» b: b[0])",
        "import os\nimport sys\nfrom operator import itemgetter\nLoader(collate_fn=itemgetter(0))",
    ),
}


@pytest.mark.parametrize("name", REWRITES)
def test_exact_text(tmp_path, name):
    before, after = REWRITES[name]
    assert fix(tmp_path, before).after == clean(after)


DECLINED = {
    "`lock`, which cannot be pickled": "def f(lock):\n    return «lambda»: lock.acquire()",
    "`super` works only": "@d\nclass A(B):\n    def f(self):\n        def «g»(x):\n            super().f()",
    "as the override": "class A(B):\n    def f(self):\n        base = super().f\n        return «lambda»: base()",
    "`locals()`": "def f(a):\n    def «g»():\n        return a, locals()\n    return g",
    "used as a method": "def f(cls, a):\n    cls.size = «lambda» this: a",
    "used as a decorator": "def deco(f):\n    def «g»(*a):\n        return f(*a)\n    return g\n@deco\ndef h(): ...",
    "attribute `calls`": "def f(a):\n    def «g»():\n        g.calls += a\n    g.calls = 0\n    return g",
    "has to run where": "def f(app):\n    @app.task\n    def «g»(): ...\n    return g",
    "keeps between calls": "def f(a):\n    @cache\n    def «g»(n):\n        return a\n    return g",
    "different paths": "def f():\n    try:\n        import a as m\n    except E:\n        import b as m\n"
    "    return «lambda»: m.x",
    "`n` may change": "def f(jobs):\n    while (n := g()):\n        jobs.append(«lambda»: n)",
}


@pytest.mark.parametrize("reason", DECLINED)
def test_declines_and_says_why(tmp_path, reason):
    outcome = fix(tmp_path, DECLINED[reason], unpicklable_captures=["lock"])
    assert outcome.fix is None
    assert reason in outcome.reason


def test_a_partial_gets_a_name_where_the_program_reads_one(tmp_path):
    outcome = fix(tmp_path, "def make(a):\n    return «lambda»: a\njob = make(1)\nlabel = job.__name__\n")
    exec(outcome.after, namespace := {})
    assert (outcome.grade, namespace["label"]) == ("unsafe", "_make_task")
    assert outcome.after.startswith("from functools import partial, update_wrapper\n")


@pytest.mark.parametrize(
    ("function", "use", "grade"),
    [
        ("(n: int): return a", "get_type_hints(job)", "unsafe"),
        ("(n): 'Doc.'; return a", "job.__doc__", "unsafe"),
        ("(n): return a", "Parser(description=main.__doc__)", "safe"),
        ("(n, by=a): return by", "inspect.signature(job)", "unsafe"),
        ("(n): return a", "inspect.signature(make)", "safe"),
    ],
)
def test_partial_is_unsafe_where_the_program_could_tell(tmp_path, function, use, grade):
    use = f"import inspect\nfrom typing import get_type_hints\n{use}"
    assert fix(tmp_path, f"def make(a):\n    def «g»{function}\n    return g\njob = make(1)\n{use}\n").grade == grade


def test_no_positional_only_marker_for_python_3_7(tmp_path):
    files = {"pyproject.toml": '[project]\nrequires-python = ">=3.7"\n'}
    outcome = fix(tmp_path, "def f(a):\n    return «lambda» **k: (a, k)\n", files=files)
    assert "def _f_task(a, **k):" in outcome.after


def test_code_too_deep_to_parse_is_declined(tmp_path):
    outcome = fix(tmp_path, "x = f(«lambda»: " + "1 + " * 50_000 + "1)\n")
    assert "cannot be rewritten" in outcome.reason


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        ("LoRADataset", "_lora_dataset_task"),
        ("ReCoRD", "_record_task"),
        ("MyData", "_my_data_task"),
        ("HTTPReader", "_http_reader_task"),
        ("MultiRCData", "_multi_rc_data_task"),
    ],
)
def test_a_new_name_splits_only_between_words(tmp_path, owner, name):
    source = f"class {owner}:\n    def __init__(self):\n        run(«lambda» x: -x)\n"
    assert f"def {name}(x):" in fix(tmp_path, source).after

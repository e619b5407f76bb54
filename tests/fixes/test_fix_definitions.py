"""MP103, MP105 and MP106."""

import pytest
from fix_support import clean, fix_marked, printed_under_fork, run_script

SEND = """
import multiprocessing

def show(item):
    print(item(2))

def send(item):
    child = multiprocessing.Process(target=show, args=(item,))
    child.start()
    child.join()
    assert child.exitcode == 0

"""
MAIN = '\nif __name__ == "__main__":\n    main()\n'

CLASSES = {
    "local base, import and record": ("safe", """
        def main():
            from collections import namedtuple
            from dataclasses import dataclass
            Pair = namedtuple("Pair", "a b")
            class Base:
                def __call__(self, n):
                    return Pair(n, self)
            @dataclass
            class «Scale»(Base):
                by: int = 3
                def __repr__(self):
                    return type(self).__name__
            send(Scale())
    """),
    "captured value, no constructor": ("safe", """
        def make(by):
            class «Scale»:
                '''Scales.'''
                def __call__(self, n):
                    return [n * by for _ in range(2)]
            return Scale()

        def main():
            first, second = make(2), make(5)
            send(first)
            send(second)
    """),
    "captured values and a constructor": ("safe", """
        def main(by=3, start=1):
            class «Scale»(object):
                def __init__(this, extra=0):
                    super().__init__()
                    this.offset = start + extra
                def __call__(self, by_hand):
                    return by_hand * by + self.offset
            send(Scale())
            send(Scale(extra=4))
    """),
    "process with arguments of its own": ("safe", """
        def main(name="captured"):
            class «Worker»(multiprocessing.Process):
                def run(self):
                    print(name, self.name)
            worker = Worker(name="given")
            worker.start()
            worker.join()
    """),
    "local constant in the class body": ("safe", """
        def main():
            size = 4
            class «Scale»:
                def __call__(self, n, by=size):
                    return n * by
            send(Scale())
    """),
    "base constructor calls a method": ("unsafe", """
        class Eager:
            def __init__(self):
                self.first = self(1)
        def main(by=3):
            class «Scale»(Eager):
                def __init__(self):
                    super().__init__()
                def __call__(self, n):
                    return n * by
            send(Scale())
    """),
    "name is taken": ("unsafe", """
        Scale = 10
        def main():
            class «Scale»:
                def __call__(self, n):
                    return isinstance(self, Scale)
            send(Scale())
    """),
    "class attribute is mutable": ("unsafe", """
        def main():
            class «Scale»:
                seen = []
                def __call__(self, n):
                    return self.seen
            send(Scale())
    """),
}  # fmt: skip


@pytest.mark.parametrize("name", CLASSES)
def test_local_class(tmp_path, name):
    grade, body = CLASSES[name]
    outcome = fix_marked(tmp_path, "MP103", SEND + clean(body) + MAIN)
    assert outcome.grade == grade, outcome.reason
    assert run_script(tmp_path, outcome.after, "spawn") == printed_under_fork(tmp_path, outcome.before)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def f():\n    import lib\n    class «C»(lib.Base): ...\n    return C()", "optional dependency"),
        ("def f(base):\n    class «C»(base): ...\n    return C()", "depends on `base`"),
        ("def f(n):\n    class «C»:\n        def g(self):\n            return n\n    return C", "depends on `n`"),
        ("def f():\n    class «C»(Later): ...\n    return C()\nclass Later: ...", "`Later` does not exist yet"),
        ("def f(n):\n    class «C»:\n        def g(s):\n            return n\n    c = C()\n    n += 1", "may change"),
    ],
)
def test_class_that_cannot_move(tmp_path, source, reason):
    assert reason in fix_marked(tmp_path, "MP103", source).reason


@pytest.mark.parametrize(
    ("prelude", "header", "body", "risk"),
    [
        ("def count(): ...", "", "def f(self, n=count()): ...", "default values"),
        ("", "", "def f(self, seen=[]): ...", "default values"),
        ("", "", "print('made')", "`print()` will be called once"),
        ("import cfg\ncfg.size = 2", "", "def f(self, n=cfg.size): ...", "`cfg.size` will be read once"),
        ("N = 1\ndef grow():\n    global N", "", "def f(self, n=N): ...", "`N` will be read once"),
        ("class Meta(type): ...", "(metaclass=Meta)", "...", "when `C` is made"),
        ("class A:\n    def __init_subclass__(cls): ...\nclass B(A): ...", "(B)", "...", "when `C` is made"),
        ("import cfg\ncfg.other = 2", "", "def f(self, n=cfg.size, m=None): ...", ""),
        ("import abc\nclass A: ...", "(A, metaclass=abc.ABCMeta)", "...", ""),
    ],
)
def test_class_statement_that_would_run_once_at_import(tmp_path, prelude, header, body, risk):
    outcome = fix_marked(tmp_path, "MP103", f"{prelude}\ndef f():\n    class «C»{header}:\n        {body}\n    C()\n")
    assert outcome.grade == ("unsafe" if risk else "safe")
    assert risk in outcome.fix.message


def test_own_package_is_not_read_while_it_is_being_imported(tmp_path):
    (package := tmp_path / "kit").mkdir()
    source = "import kit\ndef f():\n    class «C»(kit.Base): ...\n    return C()\n"
    assert "does not exist yet" in fix_marked(package, "MP103", source, files={"__init__.py": ""}).reason


UNDER_GUARD = {
    "with an import, a constant and a helper": """
        if __name__ == "__main__":
            import json, math
            POWER = 3

            def helper(n):
                return math.pow(n, POWER)

            def «task»(n):
                return helper(n)

            send(task)
            print(POWER, json.dumps(helper(1)))
    """,
    "reads a computed value": """
        if __name__ == "__main__":
            by = len("abc")
            def «task»(n):
                return n * by
            send(task)
    """,
    "overrides a module's value": """
        by = 1
        if __name__ == "__main__":
            by = 6
            def «task»(n):
                return n * by
            send(task)
    """,
    "default that the guard changes first": """
        import types
        options = types.SimpleNamespace(by=1)
        if __name__ == "__main__":
            options.by = 6
            def «task»(n, by=options.by):
                return n * by
            send(task)
    """,
    "default that the guard's work gives": """
        SEEN = []
        def count():
            return len(SEEN)
        if __name__ == "__main__":
            SEEN += [1, 2]
            def «task»(n, by=count()):
                return n * by
            send(task)
    """,
    "class that reads a computed value": """
        if __name__ == "__main__":
            by = len("abc")
            class «Task»:
                def __call__(self, n):
                    return n * by
            send(Task())
    """,
}


@pytest.mark.parametrize("name", UNDER_GUARD)
def test_definition_under_the_guard(tmp_path, name):
    outcome = fix_marked(tmp_path, "MP105", SEND + clean(UNDER_GUARD[name]))
    assert outcome.grade == "safe", outcome.reason
    assert run_script(tmp_path, outcome.after, "spawn") == printed_under_fork(tmp_path, outcome.before)


def test_package_main_needs_another_module(tmp_path):
    outcome = fix_marked(tmp_path, "MP105", "def «task»(): ...\n", name="__main__.py")
    assert "a module that workers can import" in outcome.reason


def test_wraps(tmp_path):
    source = """
        def doubled(function):
            def «wrapper»(n):
                return 2 * function(n)
            return wrapper

        @doubled
        def task(n):
            return n

        def main():
            send(task)
    """
    outcome = fix_marked(tmp_path, "MP106", SEND + clean(source) + MAIN, kind="wraps", wrapped="function")
    assert outcome.grade == "safe"
    assert run_script(tmp_path, outcome.after, "spawn") == "4\n"


def test_private_method_is_renamed_unless_the_name_is_in_use(tmp_path):
    source = "class A:\n    def «__f»(self, n):\n        return n\n    def go(self):\n        send(self.__f)\n"
    outcome = fix_marked(tmp_path, "MP106", f"{SEND}{source}def main():\n    A().go()\n{MAIN}")
    assert (outcome.grade, run_script(tmp_path, outcome.after, "spawn")) == ("unsafe", "2\n")
    assert "in use" in fix_marked(tmp_path, "MP106", source, files={"other.py": "a._A__f(1)\n"}).reason

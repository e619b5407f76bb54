"""Generates, from a seed, programs with the habits of real scripts. Each runs under fork and prints the same each time.

In a habit, `@` stands for a number that keeps its names apart from those of the others.
"""

import random
import textwrap

HELPERS = """\
import os
import time

limit = 10
TABLE = {}
REGISTRY = {}
STARTED = time.time()
MODE = os.environ.get("HABIT_MODE", "plain")


def load(value):
    global limit
    limit = value
    return "loaded"


def register(function):
    REGISTRY[function.__name__] = function
    return function


def fill(table, key):
    table[key] = len(table)
    return key


def announce(task):
    print("starting", task.__name__, flush=True)


class Settings:
    size = 1


class Scaler:
    def __init__(self):
        self.peak = 1

    def fit(self, values):
        self.peak = max(values)
        return len(values)


class Holder:
    def __init__(self, held):
        self.held = held

    def bump(self):
        self.held["n"] += 1
        return self
"""
IMPORTS = """\
import argparse, collections, copy, dataclasses, decimal, functools, glob, inspect, json, logging
import multiprocessing, os, pathlib, random, sys, tempfile, threading, time, uuid
from concurrent.futures import ProcessPoolExecutor

import helpers
"""

#: The top-level statements of an unguarded script, and an expression that its workers and it both compute.
SCRIPT_HABITS = {
    "constant": (["SIZE@ = 4", "AREA@ = SIZE@ * SIZE@"], "AREA@"),
    "options": (["p@ = argparse.ArgumentParser()", "p@.add_argument('-n', default=3)", "o@ = p@.parse_args()"], "o@.n"),
    "option changed": (["o@ = argparse.Namespace(n=1, m=1)", "o@.n = 5", "o@.m = os.getpid()"], "o@.n"),
    "option set by name": (["o@ = argparse.Namespace(n=1)", "setattr(o@, 'n', 6)"], "o@.n"),
    "option set through vars": (["o@ = argparse.Namespace(n=1)", "vars(o@).update(n=7)"], "o@.n"),
    "seeded draw": (["random.seed(@)", "skipped@ = random.random()", "noise@ = random.gauss(0, 1)"], "noise@"),
    "seed in a function": (["def seed@():\n    random.seed(@)", "seed@()", "pick@ = random.randrange(999)"], "pick@"),
    "seeded shuffle": (["random.seed(@)", "order@ = list(range(9))", "random.shuffle(order@)"], "order@"),
    "own generator": (["rng@ = random.Random(@)", "a@ = rng@.random()", "b@ = rng@.random()"], "b@"),
    "printed draw": (["random.seed(@)", "print(random.random())", "late@ = random.random()"], "late@"),
    "unseeded draw": (["salt@ = random.Random().random()"], "salt@"),
    "clock": (["STAMP@ = time.time_ns()"], "STAMP@"),
    "clock in a default": (["def when@(at=time.monotonic_ns()):\n    return at"], "when@()"),
    "clock in a class": (["class Run@:\n    key = uuid.uuid4().hex"], "Run@.key"),
    "clock in a module": ([], "helpers.STARTED"),
    "set order": (["words@ = set('abcdefghij')", "index@ = {w: i for i, w in enumerate(words@)}"], "index@"),
    "sorted set": (["names@ = sorted(set('abcdefghij'))"], "names@"),
    "keys as a set": (["both@ = list(dict.fromkeys('abcdefgh').keys() & set('abcdefg'))"], "both@"),
    "string hash": (["bucket@ = hash('text')"], "bucket@"),
    "settings load": (["profile@ = helpers.load(2@)", "LIMIT@ = helpers.limit"], "LIMIT@"),
    "settings read late": (["profile@ = helpers.load(3@)"], "helpers.limit"),
    "module attribute": (["helpers.limit = 4@"], "helpers.limit"),
    "class attribute": (["helpers.Settings.size = 5@"], "helpers.Settings.size"),
    "fitted object": (["s@ = helpers.Scaler()", "n@ = s@.fit([2, 8])", "peak@ = s@.peak"], "peak@"),
    "filled by a helper": (["t@ = {}", "key@ = helpers.fill(t@, 'k')"], "t@"),
    "filled and printed": (["t@ = {}", "print(helpers.fill(t@, 'k'))"], "t@"),
    "table of a module": (["k@ = helpers.fill(helpers.TABLE, @)"], "helpers.TABLE"),
    "changed through a holder": (["d@ = {'n': 0}", "h@ = helpers.Holder(d@)", "same@ = h@.bump()"], "d@"),
    "changed through a list": (["d@ = []", "all@ = [d@]", "for each@ in all@:\n    each@.append(1)"], "d@"),
    "popped": (["q@ = [1, 2, 3]", "first@ = q@.pop(0)"], "q@"),
    "consumed iterator": (["it@ = iter([1, 2, 3])", "head@ = next(it@)", "rest@ = list(it@)"], "rest@"),
    "drained iterator": (["it@ = iter([1, 2, 3])", "total@ = sum(it@)", "rest@ = list(it@)"], "rest@"),
    "default dict lookup": (["ids@ = collections.defaultdict(int)", "seen@ = ids@['a']"], "dict(ids@)"),
    "registered": (["@helpers.register\ndef op@():\n    return @"], "helpers.REGISTRY['op@']()"),
    "precision": (["decimal.getcontext().prec = 3"], "str(decimal.Decimal(1) / 3)"),
    "recursion limit": (["sys.setrecursionlimit(200@)"], "sys.getrecursionlimit()"),
    "log level": (["log@ = logging.getLogger('l@')", "log@.setLevel(10)"], "logging.getLogger('l@').level"),
    "environment": (["os.environ['HABIT_@'] = str(os.getpid())"], "os.environ['HABIT_@']"),
    "environment read first": (["old@ = os.environ.get('HABIT_@')", "os.environ['HABIT_@'] = 'x'"], "old@"),
    "environment extended": (["os.environ['HABIT_@'] = os.environ.get('HABIT_@', '') + 'x'"], "os.environ['HABIT_@']"),
    "environment after import": (["os.environ['HABIT_MODE'] = 'fast'"], "helpers.MODE"),
    "argument taken": (["sys.argv.append('7')", "last@ = sys.argv.pop()"], "last@"),
    "next free folder": (["out@ = f'run@_{len(glob.glob(\"run@_*\"))}'", "os.makedirs(out@, exist_ok=True)"], "out@"),
    "file written first": (["pathlib.Path('f@.txt').write_text('a')", "text@ = open('f@.txt').read()"], "text@"),
    "file rewritten": (
        ["pathlib.Path('g@.txt').write_text('a')", "was@ = open('g@.txt').read()", "open('g@.txt', 'w').close()"],
        "was@",
    ),
    "log appended to": (["with open('log@.txt', 'a') as f@:\n    f@.write('x')\n    N@ = 1"], "N@"),
    "optional import": (["try:\n    import absent@\nexcept ImportError:\n    absent@ = print('none')"], "absent@"),
    "rebound function": (["def f@():\n    return 1", "one@ = f@()", "def f@():\n    return 2"], "(one@, f@())"),
    "global by name": (["depth@ = len(sys.argv)"], "globals()['depth@']"),
    "counter": (["n@ = 0", "def tick@():\n    global n@\n    n@ += 1\n    return n@", "a@ = tick@()"], "n@"),
}
_NOISE = ["print('step @')", "unused@ = sorted([3, 1])", "def spare@():\n    return @", "import string", "LATE@ = @"]

#: Whole functions, each of which sends something that pickle refuses or that spawned workers miss.
SENDING_HABITS = {
    "closure": "def task():\n    print(k)\nsend(task)",
    "name read elsewhere": "def task():\n    print(k)\nhelpers.announce(task)\nsend(task)",
    "name read from a table": (
        "def task():\n    print(k)\nfor t in {1: task}.values():\n    print(t.__name__)\n    send(t)"
    ),
    "name of a lambda": "task = lambda: print(k)\nhelpers.announce(task)\nsend(task)",
    "name by getattr": "def task():\n    print(k)\nprint(getattr(task, '__name__', 'none'))\nsend(task)",
    "docstring": "def task():\n    'Doc.'\n    print(k)\nprint(helpers.Holder(task).held.__doc__)\nsend(task)",
    "is a function": "def task():\n    print(k)\nprint(inspect.isfunction(task))\nsend(task)",
    "function attribute": "def task():\n    print(k)\ntask.label = 'x'\nprint(task.label)\nsend(task)",
    "default by position": "def task(a, k=k):\n    print(a, k)\nsend(task, 1)\nsend(task, 1, 9)",
    "mutable default": "def task(seen=[]):\n    seen.append(1)\n    print(seen)\ntask()\nsend(task)",
    "keyword call": "pick = helpers.Holder(lambda row: row[0])\nprint(pick.held(row=[k]))\nsend(pick.held, [k])",
    "locals": "def task():\n    print(k)\nfor _ in 'ab':\n    k += 1\n    send(task)\nprint('{k}'.format(**locals()))",
    "deep copy": (
        "rows = []\ndef task():\n    print(rows)\nb = copy.deepcopy(helpers.Holder(task))\n"
        "rows.append(k)\nsend(b.held)\nsend(task)"
    ),
    "class": "class Job@:\n    def go(self):\n        print(k)\nsend(Job@().go)",
    "class and vars": "class Job@:\n    def go(self):\n        print(vars(self), k)\nsend(Job@().go)",
    "class counter": (
        "class Job@:\n    n = 0\n    def go(self):\n        type(self).n += 1\n"
        "        print(self.n)\nJob@().go()\nsend(Job@().go)"
    ),
    "dataclass printed": "@dataclasses.dataclass\nclass Row@:\n    n: int\nsend(print, Row@(k))",
    "view iterated": "send(show_sorted, {'a': k}.keys())",
    "view printed": "send(print, {'a': k}.keys())",
    "view subtracted": "send(show_missing, {'a': k}.keys())",
    "view of a changing dict": "d = {}\nview = d.keys()\nhelpers.fill(d, k)\nsend(show_sorted, view)",
    "global": "global level\nlevel = k\np = multiprocessing.Process(target=show_level)\np.start()\np.join()",
    "global set after": (
        "global level\nlevel = 0\np = multiprocessing.Process(target=show_level)\nlevel = k\np.start()\np.join()"
    ),
    "global and a pool": (
        "global level\nlevel = k\nwith multiprocessing.Pool(1) as pool:\n    print(pool.map(add_level, [1]))"
    ),
    "table and a pool": (
        "helpers.TABLE[k] = 1\nwith ProcessPoolExecutor(1) as pool:\n    print(pool.submit(table_size).result())"
    ),
    "lock": "send(Tally().add, k)",
    "opened handle": "reader = Reader()\nprint(reader.at(0))\nsend(show_at, reader, k)",
}
_SENDING_FRAME = """
level = None


class Tally:
    def __init__(self):
        self.lock = threading.Lock()

    def add(self, n):
        with self.lock:
            print(n)


class Reader:
    file = None

    def at(self, offset):
        if self.file is None:
            self.file = open("helpers.py", "rb")
        self.file.seek(offset)
        return self.file.read(3)


def show_at(reader, offset):
    print(reader.at(offset))


def show_sorted(names):
    print(sorted(names))


def show_missing(names):
    print(sorted(names - {"b"}))


def show_level():
    print(level)


def add_level(n):
    return n + level


def table_size():
    return len(helpers.TABLE)


def send(task, *args):
    child = multiprocessing.Process(target=task, args=args)
    child.start()
    child.join()
    assert child.exitcode == 0
"""


def _numbered(text, number):
    return "\n".join(line[:1] + line[1:].replace("@", str(number)) for line in text.split("\n"))


def script(names, rng):
    """The habits' statements interleaved, among others that workers do not need."""
    queues = [[_numbered(line, n) for line in SCRIPT_HABITS[name][0]] for n, name in enumerate(names)]
    values = ", ".join(_numbered(SCRIPT_HABITS[name][1], n) for n, name in enumerate(names))
    queues += [[f"def task():\n    return repr([{values}])"], [_numbered(rng.choice(_NOISE), n) for n in (7, 8, 9)]]
    lines = []
    while queues := [queue for queue in queues if queue]:
        lines.append(rng.choice(queues).pop(0))
    lines += ["with ProcessPoolExecutor(1) as pool:\n    seen = pool.submit(task).result()", "print(seen == task())"]
    return IMPORTS + "\n" + "\n".join(lines) + "\n"


def sender(names):
    bodies = (textwrap.indent(_numbered(SENDING_HABITS[name], n), "    ") for n, name in enumerate(names))
    functions = "".join(f"\n\ndef case{n}(k):\n{body}\n" for n, body in enumerate(bodies))
    calls = "".join(f"    case{n}({k})\n" for n in range(len(names)) for k in (2, 3))
    return f'{IMPORTS}{_SENDING_FRAME}{functions}\n\nif __name__ == "__main__":\n{calls}'


def program(seed):
    rng = random.Random(seed)
    if seed % 3:
        return script(rng.sample(sorted(SCRIPT_HABITS), rng.randint(1, 3)), rng)
    return sender(rng.sample(sorted(SENDING_HABITS), rng.randint(1, 3)))

"""Seeded programs that pass one value through a random chain of helpers, so the right verdict is known."""

import random
from dataclasses import dataclass

#: The body of a function that makes a value, and the rule that its first line breaks if the value is pickled.
ORIGINS = [
    ("return lambda x: x", "MP102"),
    ("def v_inner(x):\n        return x\n    return v_inner", "MP101"),
    ("class v_Local:\n        pass\n    return v_Local()", "MP103"),
    ("return threading.Lock()", "MP104"),
    ("return abs", None),
    ("return vendor.make()", None),
]
#: Definitions of a function `v_hopN` that returns its argument, or something that holds it.
HOPS = [
    "def v_hopN(v_value):\n    return v_value",
    "def v_hopN(v_value):\n    return [v_value, 1]",
    "def v_hopN(v_value):\n    v_table = {'k': v_value, 'n': 0}\n    return v_table['k']",
    "def v_hopN(*v_values):\n    v_first, = v_values\n    return v_first",
    "def v_hopN(v_value):\n    v_rows = []\n    v_rows.append(v_value)\n    return v_rows",
    "def v_hopN(v_value):\n    return functools.partial(print, v_value)",
    "def v_hopN(v_value):\n    def v_get():\n        return v_value\n    return v_get()",
    "def v_hopN(v_value):\n    return v_BoxN(v_value)\n"
    "class v_BoxN:\n    def __init__(self, v_held):\n        self.v_held = v_held",
]
#: How `v_sent` is used, and whether that pickles it.
SINKS = [
    ("multiprocessing.Pool(2).map(print, [v_sent])", True),
    ("multiprocessing.Process(target=print, args=(v_sent,)).start()", True),
    ("list(torch.utils.data.DataLoader([v_sent], num_workers=2, collate_fn=len))", True),
    ("list(torch.utils.data.DataLoader([v_sent], collate_fn=len))", False),
    ("threading.Thread(target=print, args=(v_sent,)).start()", False),
]
IMPORTS = "import functools\nimport multiprocessing\nimport threading\nimport torch.utils.data\nimport vendor\n"


@dataclass
class Generated:
    """Every name that the program defines starts with `v_`, so that it can be renamed."""

    helpers: dict[str, str]
    main: str
    code: str | None

    def files(self, homes=None):
        """`homes` gives the module of each helper that is not in `main.py`."""
        homes = homes or {}
        files = {"main.py": IMPORTS + "".join(f"from {module} import {name}\n" for name, module in homes.items())}
        for name, source in self.helpers.items():
            path = f"{homes.get(name, 'main')}.py"
            files[path] = files.get(path, IMPORTS) + source + "\n"
        files["main.py"] += self.main
        return files

    def scattered(self, rng):
        return self.files({name: rng.choice(["alpha", "beta", "gamma"]) for name in self.helpers})


def generate(seed):
    rng = random.Random(seed)
    (origin, code), (sink, pickles) = rng.choice(ORIGINS), rng.choice(SINKS)
    helpers, value = {"v_origin": f"def v_origin():\n    {origin}"}, "v_origin()"
    for number in range(rng.randint(1, 4)):
        helpers[f"v_hop{number}"] = rng.choice(HOPS).replace("N", str(number))
        value = f"v_hop{number}({value})"
    main = f"def v_main():\n    v_sent = {value}\n    {sink}\nif __name__ == '__main__':\n    v_main()\n"
    return Generated(helpers, main, code if pickles else None)


#: Working out what `pick` returns takes more frames than one question gets.
COSTLY = "def step(x):\n    return [x]\ndef pick(x):\n" + "    if x:\n        return step(x)\n" * 600

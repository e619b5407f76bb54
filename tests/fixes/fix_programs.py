"""Generates programs with closures, and unguarded scripts, from a seed."""

import random

VARIABLES = ("a", "b", "c")


def indented(lines):
    return ["    " + line for line in lines]


class Closures:
    """A function that makes closures over variables which it keeps changing, and gives them to `send`.

    Any variable may be unbound, so `send` must expect `NameError`.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0

    def function(self, name):
        start = [f"{variable} = {self.random.randrange(9)}" for variable in "bc" if self.random.random() < 0.9]
        body = [*start, *self.block(2, []), *self.closure([]), "for job in later:", "    send(job, 1)", "b = c = 0"]
        return [f"def {name}(a):", *indented(["later = []", *body[: -1 if len(start) == 2 else None]])]

    def value(self, *extra):
        names = [*VARIABLES, *extra, *extra, "7"]
        first, second = self.random.choice(names), self.random.choice(names)
        return self.random.choice([first, f"({first} + 2 * {second}) % 97", f"sum(i * {first} for i in (1, 2))"])

    def block(self, depth, helpers):
        helpers = list(helpers)
        return [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, helpers)]

    def statement(self, depth, helpers):
        pick, variable = self.random.random(), self.random.choice(VARIABLES)
        if pick < 0.25:
            return [f"{variable} {self.random.choice(['=', '+='])} {self.value()}"]
        if pick < 0.35 and depth:
            lines = [f"if {self.value()} % 2:", *indented(self.block(depth - 1, helpers))]
            return lines + self.random.choice([[], ["else:", *indented(self.block(depth - 1, helpers))]])
        if pick < 0.5 and depth:
            return [f"for {self.random.choice([variable, '_'])} in (3, 4):", *indented(self.block(depth - 1, helpers))]
        if pick < 0.65:
            name, lines = self.definition(helpers)
            helpers.append(name)
            return [*lines, *self.random.choice([[], [f"print({name}(1))"]])]
        return self.closure(helpers) if pick < 0.85 else [f"print({self.value()})"]

    def result(self, helpers, *extra):
        call = f" + {self.random.choice(helpers)}(1)" if helpers and self.random.random() < 0.7 else ""
        return self.value("n", *extra) + call

    def definition(self, helpers):
        self.count += 1
        name, variable, pick = f"step{self.count}", self.random.choice(VARIABLES), self.random.random()
        signature, body = "n", []
        if pick < 0.15:
            body = [f"nonlocal {variable}", f"{variable} += 1"]
        elif pick < 0.3:
            body = ["if n > 0:", f"    return {name}(n - 1) + {self.value()}"]
        elif pick < 0.4:
            body = [f"{variable} = n + 5"]
        elif pick < 0.55:
            signature = self.random.choice([f"n, {variable}={variable}", f"n, *, {variable}=a + 1", "n=a", "n, **k"])
        elif pick < 0.65:
            return name, [f"{name} = lambda n: {self.result(helpers)}"]
        return name, [f"def {name}({signature}):", *indented([*body, f"return {self.result(helpers)}"])]

    def closure(self, helpers):
        lines, pick = [], self.random.random()
        if pick < 0.1:
            return [f"later += [lambda n: {self.result(helpers, 'k')} for k in (1, 2)]"]
        if pick < 0.4:
            job = f"lambda n: {self.result(helpers)}"
        else:
            job, lines = self.definition(helpers)
            lines += self.random.choice([[], [], [f"{self.random.choice(VARIABLES)} = {self.value()}"]])
        return [*lines, self.random.choice([f"send({job}, 2)", f"send({job}, 2)", f"later.append({job})"])]


def script(seed):
    """Constants, tables, definitions, output and pools, in any order that runs under fork."""
    rng = random.Random(seed)
    lines, values, tasks = ["from multiprocessing import Pool", "TABLE = {0: 1}"], ["len(TABLE)"], []
    has_started = False
    for step in range(rng.randint(6, 12)):
        pick, value = rng.random(), f"{rng.choice(values)} + {rng.randrange(9)}"
        if pick < 0.25:
            values.append(name := rng.choice(["LIMIT", "size"]) + str(step))
            lines.append(f"{name} = {value}")
        elif pick < 0.35 and not has_started:
            lines += rng.choice([[f"TABLE[{step}] = {value}"], ["for key in (20, 21):", f"    TABLE[key] = {value}"]])
        elif pick < 0.6 or not tasks:
            inner = f"{rng.choice(tasks)}(n)" if tasks else "n"
            tasks.append(f"task{step}")
            lines += ["", f"# Step {step}.", f"def task{step}(n, by={value}):"]
            lines += [f"    return {inner} * by + {rng.choice(values)} + sum(TABLE.values())", ""]
        elif pick < 0.85:
            lines.append(f"print('''step\n {step}''', {value})")
        else:
            has_started = True
            lines += ["with Pool(1) as pool:", f"    result{step} = pool.map({rng.choice(tasks)}, [1, {value}])"]
            lines.append(f"print(result{step})")
    lines += ["with Pool(1) as pool:", f"    print(pool.map({tasks[-1] if tasks else 'abs'}, [3]))"]
    return "\n".join(lines) + "\n"

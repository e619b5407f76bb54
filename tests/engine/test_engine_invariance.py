"""The verdict on a generated program is known, and does not depend on how the program is written."""

import ast
import random
import re

import pytest
from generated_programs import generate

from mplint.base.catalogue import rules
from mplint.driver.analysis import analyse, list_crossings


def each_file(change):
    return lambda program, rng: {name: change(text) for name, text in program.files().items()}


def spread_out(text):
    return text.replace("    ", "\t").replace("(", "(  # lambda: Pool(é)\n").replace(", ", " , \\\n  ")


def aliased(text):
    for module, alias in (("multiprocessing", "procs"), ("threading", "th"), ("torch.utils.data", "tud")):
        text = text.replace(f"{module}.", f"{alias}.").replace(f"import {module}\n", f"import {module} as {alias}\n")
    return text.replace("functools.partial", "bind").replace(
        "import functools", "from functools import partial as bind"
    )


REWRITES = {
    "as generated": each_file(str),
    "unparsed": each_file(lambda text: ast.unparse(ast.parse(text))),
    "spread out": each_file(spread_out),
    "renamed": each_file(lambda text: re.sub(r"\bv_(\w+)", lambda name: f"é{name[1][::-1]}", text)),
    "import aliases": each_file(aliased),
    "moved to other modules": lambda program, rng: program.scattered(rng),
}
ORIGINS = {"MP101": ast.FunctionDef, "MP102": ast.Lambda, "MP103": ast.ClassDef, "MP104": ast.Call}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_verdict_survives_rewriting(rewrite, make_project):
    for seed in range(40):
        program = generate(seed)
        files = REWRITES[rewrite](program, random.Random(seed))
        findings = analyse(make_project(files), list(rules()))
        assert [finding.code for finding in findings] == ([program.code] if program.code else []), (seed, files)
        for finding in findings:
            nodes = ast.walk(ast.parse(files[finding.span.path.name]))
            assert finding.span.start.row in [node.lineno for node in nodes if type(node) is ORIGINS[finding.code]]


def test_generated_programs_cover_every_verdict():
    assert {generate(seed).code for seed in range(40)} == {*ORIGINS, None}


def scrambled(text, rng):
    """Swap expressions at random, which gives valid syntax with cycles, wrong arities and wrong types."""
    tree = ast.parse(text)
    kinds = ast.Call, ast.Name, ast.Attribute, ast.Constant, ast.Lambda, ast.List, ast.Subscript

    def is_value(node):
        return isinstance(node, kinds) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)

    values = [ast.unparse(node) for node in ast.walk(tree) if is_value(node)]

    class Swap(ast.NodeTransformer):
        def visit(self, node):
            if is_value(node) and rng.random() < 0.12:
                return ast.parse(rng.choice(values), mode="eval").body
            return self.generic_visit(node)

    return ast.unparse(Swap().visit(tree))


@pytest.mark.parametrize("seed", range(60))
def test_nonsense_is_analysed_alike_in_both_modes(seed, make_project):
    rng = random.Random(seed)
    project = make_project(scrambled("".join(generate(seed + n).files()["main.py"] for n in range(2)), rng))
    findings = analyse(project, list(rules()))
    assert "MP001" not in [finding.code for finding in findings]
    assert findings == analyse(project, list(rules()), exhaustive=True)
    assert list_crossings(project).crossings == list_crossings(project, exhaustive=True).crossings

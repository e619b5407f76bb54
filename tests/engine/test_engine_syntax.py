"""Lowering: new syntax, depth limits and positions."""

from pathlib import Path

import libcst as cst
import pytest
from generated_programs import generate
from libcst.metadata import MetadataWrapper, PositionProvider

from mplint.base.catalogue import rules
from mplint.driver.analysis import analyse
from mplint.ir.limits import MAX_BRACKET_DEPTH, MAX_CHAIN, MAX_INDENT_DEPTH, UnreadableCodeError, check_depth
from mplint.ir.positions import Positions
from mplint.map.excerpts import Excerpt

HEAD = "from multiprocessing import Pool\nstep = lambda x: x  # expect: MP102\n"
SEND = "Pool().map(step, [1])"
#: Each sends `step` from within the construct.
SYNTAX = {
    "walrus": "if (job := step):\n    Pool().map(job, [1])",
    "positional-only": "def run(job, /, *, n=1):\n    Pool().map(job, [n])\nrun(step)",
    "match": "match step:\n    case [1, *rest] | {'k': -1, **rest}:\n        pass\n"
    "    case str(a, b=None):\n        pass\n    case _ if step:\n        Pool().map(step, [1])",
    "bracketed with": "with (open('f') as f, Pool() as pool,):\n    pool.map(step, [1])",
    "except*": f"try:\n    pass\nexcept* OSError as group:\n    {SEND}\nfinally:\n    pass",
    "starred subscript": f"table[*keys, 1:2] = {SEND}",
    "async": f"async def run(rows):\n    async with rows as r:\n"
    f"        return [await {SEND} async for _ in r if not r]",
    "generics": "type Rows[T] = list[T]\nclass Box[T: int, *Ts, **P]:\n    def run[U](self, job: U) -> U:\n"
    "        Pool().map(job, [1])\nBox().run(step)",
    "type defaults": f"def run[T = int]():\n    {SEND}",
    "nested f-string": 'print(f"{"é" + f"{Pool().map(step, ["#"])!r:>{9}}"} {{x}}")',
    "template string": f'print(t"rows: {{{SEND}}}")',
    "bare except list": f"try:\n    pass\nexcept OSError, ValueError:\n    {SEND}",
    "odd layout": "i = (  # ( i\n  (step) if 1else(step)\n) ; r = 'a' \\\n  'b', -1, ..., ()\n"
    "Pool( ) . map(i, (n for n in r if n),)",
}


@pytest.mark.parametrize("form", SYNTAX)
def test_values_are_followed_through_syntax_up_to_3_14(form, assert_findings):
    assert_findings(f"{HEAD}{SYNTAX[form]}\n", select=["MP001", "MP102"])


def test_a_capture_pattern_holds_the_subject(assert_findings):
    assert_findings(f"{HEAD}match step:\n    case job:\n        Pool().map(job, [1])\n", "MP102")


DEEP = {
    "brackets": (MAX_BRACKET_DEPTH, lambda n: "x = " + "[" * n + "]" * n),
    "blocks": (MAX_INDENT_DEPTH - 1, lambda n: "".join(" " * i + "if x:\n" for i in range(n)) + " " * n + "pass"),
    "operators": (MAX_CHAIN, lambda n: "x = y" + " + y" * n),
    "attributes": (MAX_CHAIN, lambda n: "x = y" + ".a" * n),
    "elif": (MAX_CHAIN, lambda n: "if x: pass\n" + "elif x: pass\n" * n),
}


@pytest.mark.parametrize("shape", DEEP)
@pytest.mark.parametrize(("excess", "code"), [(0, "MP102"), (1, "MP001")])
def test_code_is_analysed_up_to_each_limit(shape, excess, code, make_project):
    limit, source = DEEP[shape]
    [finding] = analyse(make_project(f"{HEAD}{source(limit + excess)}\n{SEND}\n"), ["MP001", "MP102"])
    assert finding.code == code
    assert ("more than" in finding.message) == bool(excess)


def test_long_flat_data_and_text_are_not_deep(assert_findings):
    assert_findings(
        f"{HEAD}x = [{'-1, ' * 3000}]\ny = '{'(' * 300}'  # {'[' * 300}\n{SEND}\n", select=["MP001", "MP102"]
    )


@pytest.mark.parametrize("broken", ["def step(:\n", "print 'step'\n", "step = '\0'\n"])
def test_only_a_broken_file_that_matters_is_reported(broken, make_project):
    main = f"from multiprocessing import Pool\nfrom steps import step\ndef run():\n    {SEND}\n"
    project = make_project({"main.py": main, "steps.py": broken, "scratch.py": "def unused(:\n"})
    assert [(f.code, f.span.path.name) for f in analyse(project, list(rules()))] == [("MP001", "steps.py")]


@pytest.mark.parametrize("link", ["return f{}(job)", "f{}(job)"], ids=["returned", "passed down"])
@pytest.mark.parametrize("length", [200, 2000])
def test_a_long_chain_of_functions_is_followed(link, length, assert_findings):
    chain = "".join(f"def f{n}(job):\n    {link.format(n + 1)}\n" for n in range(length))
    end = "return job\nPool().map(f0(step), [1])" if "return" in link else "Pool().map(job, [1])\nf0(step)"
    assert_findings(f"{HEAD}{chain}def f{length}(job):\n    {end}\n", select=["MP001", "MP102"])


SOURCES = {**SYNTAX, **{f"generated {seed}": generate(seed).files()["main.py"] for seed in range(5)}}
SOURCES["this file"] = Path(__file__).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", SOURCES)
def test_positions_agree_with_libcst(name):
    text = SOURCES[name] + "\n"
    wrapper = MetadataWrapper(cst.parse_module(text))
    positions = Positions(wrapper.module, Excerpt(text, range(1, len(text) + 2)))
    # The kinds of node that findings and traces point at.
    kinds = cst.Name, cst.Attribute, cst.Call, cst.Lambda, cst.Subscript, cst.Integer, cst.List, cst.Dict, cst.IfExp
    ranges = {node: at for node, at in wrapper.resolve(PositionProvider).items() if isinstance(node, kinds)}
    assert ranges
    for node, at in ranges.items():
        assert positions.of(node) == (at.start.line, at.start.column, at.end.line, at.end.column), node


def test_a_long_polynomial_is_not_deep():
    check_depth("y = " + " + ".join(f"{n}*a**2*b.c**3" for n in range(1_500)))


@pytest.mark.parametrize(
    "source",
    ["(" * 3 + "a" + (" + a" * 1_000 + ")") * 3, ("a or " * 1_000 + "a + ") * 3 + "a", ("a ** " * 500 + "-") * 3 + "a"],
    ids=["in brackets", "between sums", "between signs"],
)
def test_chains_add_up(source):
    with pytest.raises(UnreadableCodeError, match="chains more than"):
        check_depth(source)

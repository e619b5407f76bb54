"""Lowering a file piece by piece, in any order or from the cache, gives the facts of lowering it whole."""

import random
from pathlib import Path

import pytest
from generated_programs import generate
from test_engine_syntax import SYNTAX

from mplint.driver.analysis import analyse
from mplint.ir.facts import Module, Node, Op, Piece, Scope
from mplint.ir.parse import lower
from mplint.ir.pieces import Pieces
from mplint.map.excerpts import Excerpt

PATH = Path("m.py")
AWKWARD = {
    "text that looks like code": 'def f():\n    s = """\ndef g():\n    pass\n"""\n    return s\n# def h():\nx = 1',
    "dedented continuation": "def f(a):\n    b = [\n1,\n]\n    c = a + \\\nb\n# note\n    return c\ny = f",
    "long header": "def f(\n    a=')',  # ):\n    b=lambda: 1,\n) -> dict[\n str, int]:  # c\n\n    return a\n",
    "one line": "def f(a): return a\ndef g(a): \\\n  return a\nclass C:\n    def m(self): self.x = 1",
    "tabs": "class C:\n\tdef m(self):\n\t\tself.x = 1\n\n\tasync def n(self):\n\t\treturn self.x\n\ty = m",
    "form feed": "def f():\n    a = 1\n\f\n\f    return a\n\fdef g():\n    return f",
    "quotes in a field": 'def f(d):\n    return f"{d["("]}"\ndef g():\n    return f',
    "stores": "class C:\n    def m(s, v):\n        s.a, (s.b, *s.c) = v\n        for s . d in v:\n"
    "            s.e += 1\n"
    "    def n(s):\n        with s as s.f:\n            s.g: int = 1\n    def o(s):\n        (s).h = s.i = 1",
    "globals": "n = 0\ndef f():\n    global n\n    n = 1\n    import os.path as p\n    from a import b, c as d\n",
    "branches": "if a:\n    def f():\n        return 1\nelse:\n    try:\n        @d(1)\n        def f(x=f):\n"
    "            def g():\n                return x\n            return g\n    finally:\n        pass",
    "constants": "def f():\n    return 1e999, 10**30, 1j, b'\\xff', '\\ud800\\t', True, 1.0, 'spawn', 1if f else 2",
}
SOURCES = {
    **AWKWARD,
    **{name: "def outer():\n    " + code.replace("\n", "\n    ") for name, code in SYNTAX.items()},
    **{f"generated {seed}": generate(seed).files()["main.py"] for seed in range(5)},
    "this file": Path(__file__).read_text(encoding="utf-8"),
}


def lowered_whole(text):
    piece = Piece(Module(PATH, None), None)
    lower(Excerpt(text, range(1, len(text) + 2)), piece)
    piece.module.link(piece)
    return piece.module


def all_nodes(module):
    return sorted((n for s in module.top.walk() for group in s.by_op.values() for n in group), key=lambda n: n.order)


def described(module):
    """Every field of every node and scope, with links as numbers."""
    nodes, scopes = all_nodes(module), list(module.top.walk())
    number = {item: index for index, item in enumerate([*nodes, *scopes])}

    def plain(value):
        if isinstance(value, Node | Scope):
            return "link", number[value]
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return [plain(item) for item in value] if isinstance(value, list | tuple) else value is module or repr(value)

    return [
        {slot: plain(getattr(item, slot)) for slot in kind.__slots__ if slot != "order"}
        for kind, items in ((Node, nodes), (Scope, scopes))
        for item in items
    ]


@pytest.mark.parametrize("name", SOURCES)
def test_pieces_in_any_order_and_from_the_cache_make_the_whole(name):
    text = SOURCES[name] + "\n"
    first = Pieces(PATH, text, will_save=True)
    functions = [scope for scope in first.module.top.lowered() if scope.body_row]
    for function in random.Random(1).sample(functions, (len(functions) + 1) // 2):
        first.lower(function)
    again = Pieces(PATH, text, first.saved())
    assert described(again.module) == described(first.module) == described(lowered_whole(text))


@pytest.mark.parametrize("name", SOURCES)
def test_a_search_by_word_reads_every_body_that_holds_the_node(name):
    text = SOURCES[name] + "\n"
    kinds = Op.NAME, Op.ATTR, Op.STORE, Op.BIND, Op.FUNCTION, Op.CLASS, Op.CONST
    places = {}
    for node in all_nodes(lowered_whole(text)):
        word = node.value if node.op is Op.CONST else node.text
        is_local = node.op is Op.BIND and not node.value and node.scope.kind != "module"
        is_joined = node.op is Op.CONST and any(user.op is Op.OPAQUE for user in node.users)
        if node.op in kinds and not is_joined and isinstance(word, str) and word.isidentifier() and not is_local:
            places.setdefault((word, node.op), set()).add(node.range)
    saved = Pieces(PATH, text, will_save=True)
    assert saved.module
    saved.lower_all()
    for (word, op), wanted in places.items():
        pieces = Pieces(PATH, text, saved.saved())
        assert pieces.module
        pieces.lower_with(word, op)
        lowered = (scope for scope in pieces.module.top.lowered() if not scope.body_row)
        assert wanted <= {node.range for scope in lowered for node in scope.by_op.get(op, ())}, (word, op)


def test_only_the_bodies_with_a_word_are_lowered():
    module = Pieces(PATH, "def f():\n    return x.size\ndef g():\n    return size  # x.size\n").module
    assert [node.range[0] for node in module.named("size", Op.ATTR)] == [2]
    assert [scope.name for scope in module.top.children if scope.body_row] == ["g"]


def test_a_syntax_error_in_a_function_that_nothing_needs_is_reported(make_project):
    source = (
        "from multiprocessing import Pool\ndef unused():\n    x = = 1\ndef run():\n    Pool().map(lambda x: x, [1])\n"
    )
    [finding] = analyse(make_project(source), ["MP001", "MP102"])
    assert (finding.code, finding.span.start.row) == ("MP001", 3)


@pytest.mark.parametrize("layout", ["[{}]", "({},)", "{{\n{}\n}}"])
def test_a_long_literal_is_not_lowered_and_what_follows_keeps_its_place(layout):
    text = f"DATA = {layout.format(', '.join(map(str, range(20_000))))}; last = len\n"
    nodes = all_nodes(Pieces(PATH, text).module)
    assert len(nodes) < 40
    [read] = [node for node in nodes if node.text == "len"]
    assert text.split("\n")[read.range[0] - 1][read.range[1] : read.range[3]] == "len"

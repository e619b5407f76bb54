"""Whatever a file holds, its reader gives a result or a clear error."""

import ast
import contextlib
import json
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mplint.workspace.documents import mappings, read_documents
from mplint.workspace.source import Source, SourceError, load_code

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))


def soup(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=25).map("".join)


CELLS = soup("%", "%%time", "%time ", "!", "?", "x", " = ", "(", ")", "'", '"""', "\\", "\n", "  ", "#", "é", "\r\n")
CONFIGS = soup(
    "a", "num_workers", ": ", " = ", "12", "\n", "  ", "- ", "[", "]", "{", "}", ",", '"', "&x ", "*x", "<<", "é"
)


@seeded
@given(st.lists(CELLS, max_size=3))
def test_a_notebook_keeps_the_lines_of_its_cells(cells):
    document = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}
    source = load_code(Path("n.ipynb"), json.dumps(document).encode())
    assert source.text.count("\n") == sum(cell.count("\n") + 1 for cell in cells)


@seeded
@given(CONFIGS, st.sampled_from(["a.yaml", "a.json", "a.toml"]))
def test_the_span_of_a_number_covers_its_digits(text, name):
    text = {"a.yaml": "n: 7\n", "a.json": '{"n": 7}', "a.toml": "n = 7\n"}[name] + text
    with contextlib.suppress(SourceError):
        for document in read_documents(Source(Path(name), text)):
            for _, mapping in mappings(document):
                for node in mapping.entries.values():
                    assert type(node.value) is not int or text[node.start : node.end] == str(node.value)


@seeded
@given(soup("#", " coding: ", "latin-1", "utf-8", "\n", "\r\n", " ", "x = 'é'", "\f"))
def test_python_is_decoded_as_python_decodes_it(text):
    data = text.encode()
    try:
        expected = ast.dump(ast.parse(data))
    except SyntaxError:
        return
    assert ast.dump(ast.parse(load_code(Path("a.py"), data).text)) == expected

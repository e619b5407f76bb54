import ast
from pathlib import Path

import pytest

from mplint.base.finding import Position, Span
from mplint.workspace.source import SourceError, load_code
from mplint.workspace.tree import open_project

PATH = Path("n.ipynb")


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("%matplotlib inline\n!pip install 'x\nf()", "pass\npass\nf()"),
        ("if a:\n    !ls \\\n      -l\nf()", "if a:\n    pass\n\nf()"),
        ("files = !ls", "files = get_ipython()"),
        ("%time y = f(\n  1)", "pass; y = f(\n  1)"),
        ("%%time\nf()", "pass\nf()"),
        ("%%bash\necho (", "\n"),
        ("np.zeros?\n??np", "pass\npass"),
        ("pip install torch\ncd ..", "pass\npass"),
        ('cd "/a b"\nls *.py\ntensorboard --logdir runs', "pass\npass\npass"),
        ("time f()", "pass;f()"),
        ("%time for a in b: f()", "pass"),
        ('d["a=%s"], e = !ls', 'd["a=%s"], e = get_ipython()'),
        (">>> if a:\n...     f()", "if a:\n    f()"),
        ("In [12]: if a:\n    ...:     f()", "if a:\n    f()"),
        ("  f()\n  if a:\n      g()", "f()\nif a:\n    g()"),
    ],
)
def test_ipython_syntax_is_replaced_line_for_line(notebook, cell, python):
    text = load_code(PATH, notebook(cell).encode()).text
    assert text == python + "\n"
    ast.parse(text)


@pytest.mark.parametrize(
    "cell",
    [
        "x = (a\n  % b\n  != c)",
        "s = '''\n%d\n!x\n'''",
        "x = a \\\n  % b",
        "run = 1\ncat if a else b\nenv (1)",
        "# why?",
        "time = f(\n  a != b)\ncopy = 'a=!b'\nx = y  # z = !ls\nx %= y",
    ],
)
def test_python_that_looks_like_a_magic_is_kept(notebook, cell):
    assert load_code(PATH, notebook(cell).encode()).text == cell + "\n"


def test_spans_name_the_cell_with_markdown_counted(notebook):
    source = load_code(
        PATH, notebook("a\nb\n", {"cell_type": "markdown", "source": "# x"}, "", "  c\n  d = 1").encode()
    )
    start = source.text.index("d = 1")
    assert source.span_of(start, start + 1) == Span(PATH, Position(2, 3), Position(2, 4), 4)
    assert source.line(2, 4) == "  d = 1"


def test_a_notebook_in_another_language_is_empty(notebook):
    assert load_code(PATH, notebook("x <- 1", kernelspec={"language": "R"}).encode()).text == ""


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        '{"cells": 3}',
        '{"cells": [1]}',
        '{"cells": [{"cell_type": "code", "source": [1]}]}',
        '{"cells": [{"cell_type": "code", "source": "\\ud800"}]}',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_a_broken_notebook_is_refused(text):
    with pytest.raises(SourceError, match=r"not a valid notebook|broken character"):
        load_code(PATH, text.encode())


@pytest.mark.parametrize(
    ("code", "output", "platform"),
    [
        ("f()", "C:\\Users\\me\\anaconda3\\lib\\site-packages\\torch\\x.py:1: UserWarning", "windows"),
        ("f()", "File \x1b[1;32m~\\miniconda3\\Lib\\queue.py:179\x1b[0m", "windows"),
        ("f()", "/Users/me/miniforge3/lib/python3.9/site-packages/x.py", "macos"),
        ("root = r'D:\\data'", "", "windows"),
        ("# root = r'D:\\data'", "", None),
        ("root = r'D:\\data'", "/usr/local/lib/python3.10/dist-packages/x.py", None),
        ("f()", "see https://example.org/a:\\b", None),
    ],
)
def test_where_a_notebook_ran(write, notebook, code, output, platform):
    cell = {"cell_type": "code", "source": code, "outputs": [{"output_type": "stream", "text": [output]}]}
    root = write({"n.ipynb": notebook(cell)})
    assert open_project(root).targets.notebook_platform(root / "n.ipynb") == platform


def test_a_notebook_that_does_not_fit_in_memory_is_reported(write, notebook, cli, monkeypatch):
    def exhausted(_):
        raise MemoryError

    write({"a.ipynb": notebook("x = 1")})
    monkeypatch.setattr("mplint.workspace.notebook.json.loads", exhausted)
    run = cli("--no-cache")
    assert run.status == 1
    assert "MP001 this file was not checked: its saved outputs do not fit in memory" in run.out


@pytest.mark.parametrize("cell", ["return", "raise SystemExit(\n'é')", "é = 1; sys.exit()", "type A[T = int] = T"])
def test_a_cell_does_not_hide_later_ones(write, notebook, found, script, cell):
    write({"n.ipynb": notebook(cell, script)})
    assert found() == ["n.ipynb:5:24 MP102"]


@pytest.mark.parametrize("cell", ["x = ", "f(", "if a:", "s = '''", "def f():\n    x = ", "a\xa0= 1"])
def test_a_broken_cell_costs_only_itself(write, notebook, cli, script, cell):
    write({"n.ipynb": notebook("import os", cell, script)})
    broken, finding = cli("--output-format=concise").out.splitlines()[:2]
    assert broken.startswith("n.ipynb:cell 2:")
    assert "MP001 this cell was not checked: syntax error" in broken
    assert finding.startswith("n.ipynb:cell 3:5:24: MP102")


@pytest.mark.parametrize(
    ("work", "codes"),
    [("print(n)", ["MP501"]), ("return n", []), ("try: n()\n    except OSError: print('failed')", [])],
)
def test_a_worker_that_prints_under_an_old_wandb(write, notebook, found, work, codes):
    cells = (
        f"import multiprocessing, wandb\ndef work(n):\n    {work}",
        "wandb.init()",
        "multiprocessing.Pool().map(work, [1])",
    )
    write({"requirements.txt": "wandb==0.12.1\n", "train.ipynb": notebook(*cells)})
    assert [row.split()[1] for row in found("--select=MP501")] == codes

"""Turns a cell as IPython takes it into plain Python with the same lines."""

from __future__ import annotations

import itertools
import re

from mplint.base.reading import parse_python
from mplint.workspace.lexing import statement_end

_PYTHON_CELL_MAGICS = frozenset({"time", "timeit", "capture", "prun", "debug", "memit"})
#: The magics and shell aliases that IPython also runs without their `%`.
_AUTOMAGICS = frozenset(
    {
        *("aimport", "alias", "autoreload", "cat", "cd", "clear", "cls", "conda", "config", "copy", "cp", "debug"),
        *("echo", "edit", "env", "history", "less", "ll", "load", "load_ext", "ls", "mamba", "man", "matplotlib"),
        *("micromamba", "mkdir", "more", "mv", "pdb", "pinfo", "pip", "popd", "precision", "prun", "pushd", "pwd"),
        *("pycat", "pylab", "reload_ext", "reset", "rm", "rmdir", "run", "set_env", "store", "sx", "system"),
        *("tensorboard", "time", "timeit", "uv", "who", "whos", "xdel", "xmode"),
    }
)
_PROMPT = re.compile(r">>>(?: |$)|In \[\d+\]: ")
_ANY_PROMPT = re.compile(r"(?:>>>|\.\.\.|In \[\d+\]:| *\.{3,}:)(?: |$)")
_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+%%(\w*)")
_ESCAPE = re.compile(r"[!%?/,;]|[\w.*]+\?{1,2}[ \t]*$")
_CAPTURE = re.compile(r"=[ \t]*(?=!|%[^\W\d])")
_MOST_CAPTURE_SIGNS = 5
_CONTINUED_LINE = re.compile(r"(?:.*\\\n)*+.*")


def as_python(cell: str) -> tuple[str, int]:
    """The cell's code, and how many columns of margin or prompt it has lost. Python code keeps its other columns."""
    text, margin = _without_margin(cell)
    magic = _CELL_MAGIC.match(text)
    if magic and magic[1] not in _PYTHON_CELL_MAGICS:
        return "\n" * text.count("\n"), margin
    statements = []
    start = 0
    while start <= len(text):
        statement, end = _statement(text, start)
        statements.append(statement)
        start = end + 1
    return "\n".join(statements), margin


def _without_margin(text: str) -> tuple[str, int]:
    lines = text.split("\n")
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    margin = first[: len(first) - len(first.lstrip(" \t"))]
    lines = [line.removeprefix(margin) for line in lines]
    prompt = _PROMPT.match(first, len(margin))
    if prompt is None:
        return "\n".join(lines), len(margin)
    return "\n".join(
        line[found.end() :] if (found := _ANY_PROMPT.match(line)) else line for line in lines
    ), prompt.end()


def _statement(text: str, start: int) -> tuple[str, int]:
    """What stands for the statement that begins here, and where that ends."""
    continued = _CONTINUED_LINE.match(text, start)
    assert continued
    code = continued[0].lstrip(" \t")
    indent = continued[0].removesuffix(code)
    end = statement_end(text, start)
    statement = text[start + len(indent) : end]
    word = (code.split(None, 1) or [""])[0]
    is_automagic = word in _AUTOMAGICS and not _is_python(statement)
    if word == "%time" or (word == "time" and is_automagic):
        timed = "pass;" + statement[len("%time") :]
        if _is_python(timed):
            return indent + timed, end
    if is_automagic or _ESCAPE.match(code):
        stand_in = "pass"
    elif target := _captured_by(code):
        stand_in = target.replace("\\\n", "") + "get_ipython()"
    else:
        return indent + statement, end
    return indent + stand_in + "\n" * code.count("\n"), continued.end()


def _captured_by(line: str) -> str:
    """The line up to a command whose output it assigns, as in `files = !ls`."""
    targets = (line[: found.end()] for found in itertools.islice(_CAPTURE.finditer(line), _MOST_CAPTURE_SIGNS))
    return next((target for target in targets if _is_python(f"{target}0") and not _is_python(target)), "")


def _is_python(statement: str) -> bool:
    return parse_python(statement) is not None

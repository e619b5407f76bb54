"""How long the project lets a line be."""

from __future__ import annotations

import configparser
from collections.abc import Iterator
from typing import Any

from mplint.base.reading import SourceError, parse_toml
from mplint.workspace.tree import Project

#: Black's and ruff's, for a project that uses one and sets none.
_FORMATTERS_DEFAULT = 88
_COMMON = (79, _FORMATTERS_DEFAULT, 100, 120)
#: A file whose lines are all shorter shows no limit.
_TELLING = 70


def declared_length(project: Project) -> int | None:
    return next(_declared(project), None)


def usual_length(text: str) -> int:
    """For a project that declares none: the shortest common one that the file keeps to."""
    longest = max(map(len, text.split("\n")))
    return _FORMATTERS_DEFAULT if longest < _TELLING else next((n for n in _COMMON if n >= longest), _COMMON[-1])


def _declared(project: Project) -> Iterator[int]:
    for name in ("ruff.toml", ".ruff.toml", "pyproject.toml", ".flake8", "setup.cfg", "tox.ini"):
        try:
            text = project.source(project.root / name).text
            tables = _toml_tables(name, text) if name.endswith(".toml") else _ini_tables(text)
        except (SourceError, ValueError, configparser.Error):
            continue
        values = (table.get(key) for table in tables for key in ("line-length", "max-line-length", "max_line_length"))
        yield from (int(str(value)) for value in values if str(value).isdecimal())
        if name.endswith(".toml") and tables:
            yield _FORMATTERS_DEFAULT


def _toml_tables(name: str, text: str) -> list[Any]:
    document = parse_toml(text)
    tools = document.get("tool") if name == "pyproject.toml" else {"ruff": document}
    tables = (tools.get(tool) for tool in ("ruff", "black")) if isinstance(tools, dict) else ()
    return [table for table in tables if isinstance(table, dict)]


def _ini_tables(text: str) -> list[Any]:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return [parser[section] for section in ("flake8", "pycodestyle") if section in parser]

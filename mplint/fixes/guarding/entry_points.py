"""Whether a module is run by importing it: as a command, by a server, or by a test runner."""

from __future__ import annotations

import ast
import re

from mplint.fixes.evidence import library
from mplint.fixes.evidence.code import Code
from mplint.fixes.evidence.files import Definition, File, evaluated

_SERVED = """
    flask.Flask fastapi.FastAPI starlette.*.Starlette quart.Quart sanic.Sanic falcon.App bottle.Bottle celery.Celery
    dash.Dash django.*.get_?sgi_application airflow.DAG"""
_TEST_FILES = "test_*.py *_test.py tests.py conftest.py"
_TEST_LIBRARIES = ("pytest", "unittest")


def why_imported(code: Code, file: File) -> str:
    """The sign that something imports it by name, or ""."""
    path = file.path
    defined = (node.name for node in file.tree.body if isinstance(node, Definition))
    is_test = any(name.startswith(("test", "Test")) and name not in file.names for name in defined)
    if (library.matches(path.name, _TEST_FILES) and is_test) or any(name in file.names for name in _TEST_LIBRARIES):
        return "a test runner imports this module"
    callees = [node.func for node in evaluated(file.tree) if isinstance(node, ast.Call)]
    is_served = any(library.matches(code.library_name(node), _SERVED) for node in callees)
    # WSGI servers look for this name.
    if (
        is_served
        or path.stem in ("wsgi", "asgi")
        or ("application" in file.binders and "application" not in file.names)
    ):
        return "a server imports this module"
    stem = re.escape(path.stem).encode()
    named = re.compile(
        rb"""["'=\s](?:\w+\.)*%b:[A-Za-z_]|(?:import_module|__import__)\(\s*["'](?:\w*\.)*%b["']""" % (stem, stem)
    )
    project = code.project
    for other in (*project.metadata_files, *project.other_files, *code.index.files(path.stem)):
        if path.stem.encode() in (data := project.data(other)) and named.search(data):
            return f"{other.name} names this module as an entry point"
    return ""

"""Places in the user's source: where an object was defined, and which frames of a stack are theirs."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import multiprocessing.process
import os
import sys
import types
from collections.abc import Iterable, Iterator

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_OURS = os.path.dirname(__file__) + os.sep
#: A spawned worker is a one-line `python -c`.
_WORKER_COMMAND = ("<string>", 1)
_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")


def show(file: str, line: int) -> str:
    prefix = os.path.join(vars(multiprocessing.process)["ORIGINAL_DIR"] or "", "")
    return f"{file.removeprefix(prefix)}:{line}"


def quote(file: str, line: int) -> str:
    return f"{show(file, line)}  {linecache.getline(file, line).strip()}".rstrip()


def _is_installed(file: str) -> bool:
    return f"{os.sep}site-packages{os.sep}" in file or f"{os.sep}dist-packages{os.sep}" in file


def _is_machinery(file: str) -> bool:
    is_standard = file.startswith(_STANDARD_LIBRARY) and not _is_installed(file)
    return is_standard or file.startswith(("<frozen ", _OURS))


def user_frames(stack: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
    """The frames of the user's own files or, for an installed program, all but those of Python itself."""
    frames = [frame for frame in stack if not _is_machinery(frame[0]) and frame != _WORKER_COMMAND]
    return [frame for frame in frames if not _is_installed(frame[0])] or frames


def definition_of(value: object) -> str | None:
    """`file:line` of a function, class or generator, unless Python itself defines it."""
    place = None
    if isinstance(value, types.MethodType):
        value = value.__func__
    if isinstance(value, type):
        place = _class_place(value)
    elif isinstance(value, types.GeneratorType):
        place = value.gi_code.co_filename, value.gi_code.co_firstlineno
    elif callable(value) and isinstance(function := inspect.unwrap(value), types.FunctionType):
        place = function.__code__.co_filename, function.__code__.co_firstlineno
    return show(*place) if place and not _is_machinery(place[0]) else None


@functools.lru_cache(maxsize=256)
def _class_place(cls: type) -> tuple[str, int] | None:
    try:
        return inspect.getfile(cls), inspect.getsourcelines(cls)[1]
    except (OSError, TypeError, SyntaxError):
        codes = (value.__code__ for value in vars(cls).values() if isinstance(value, types.FunctionType))
        return next(((code.co_filename, code.co_firstlineno) for code in codes), None)


def main_file() -> str | None:
    return getattr(sys.modules["__main__"], "__file__", None)


def child_imports_main() -> bool:
    """False for `python -m package`, `python -c`, a notebook and the REPL."""
    name = getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", "")
    return main_file() is not None and name.rpartition(".")[2] != "__main__"


@functools.lru_cache(maxsize=256)
def module_level_definitions(file: str, name: str) -> list[tuple[int, bool]]:
    """The line of each module-level definition of `name` in `file`, and whether the main guard hides it."""

    def search(node: ast.AST, guarded: bool) -> Iterator[tuple[int, bool]]:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            if node.name == name:
                yield node.lineno, guarded
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == name:
            yield node.lineno, guarded
        else:
            is_guard = isinstance(node, ast.If) and ast.unparse(node.test) in _GUARDS
            hidden = node.body if isinstance(node, ast.If) and is_guard else []
            for child in ast.iter_child_nodes(node):
                yield from search(child, guarded or child in hidden)

    try:
        return list(search(ast.parse("".join(linecache.getlines(file))), False))
    except (SyntaxError, ValueError, RecursionError):
        return []

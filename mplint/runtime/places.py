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
from typing import NamedTuple

_OURS = os.path.dirname(__file__) + os.sep
#: A spawned worker is a one-line `python -c`.
_WORKER_COMMAND = ("<string>", 1)
_MAX_CALLERS = 3
_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")


def show(file: str, line: int) -> str:
    prefix = os.path.join(vars(multiprocessing.process)["ORIGINAL_DIR"] or "", "")
    return f"{file.removeprefix(prefix)}:{line}"


def quote(file: str, line: int) -> str:
    return f"{show(file, line)}  {linecache.getline(file, line).strip()}".rstrip()


def quote_stack(label: str, frames: list[tuple[str, int]]) -> list[str]:
    """The innermost frame after `label`, and its nearest callers, indented."""
    labels = [label] + ["  called from"] * _MAX_CALLERS
    return [f"{text} {quote(*frame)}" for text, frame in zip(labels, frames, strict=False)]


class Installation(NamedTuple):
    """Where a Python keeps what is not the user's."""

    standard_library: str
    prefix: str

    def has_installed(self, file: str) -> bool:
        scripts = tuple(os.path.join(self.prefix, name, "") for name in ("bin", "Scripts"))
        return file.startswith(scripts) or any(f"{os.sep}{name}-packages{os.sep}" in file for name in ("site", "dist"))

    def is_machinery(self, file: str) -> bool:
        is_standard = file.startswith(os.path.join(self.standard_library, "")) and not self.has_installed(file)
        return is_standard or file.startswith(("<frozen ", _OURS))

    def own_frames(self, stack: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
        return [frame for frame in self._program_frames(stack) if not self.has_installed(frame[0])]

    def user_frames(self, stack: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
        """The frames of the user's own files or, for an installed program, all but those of Python itself."""
        frames = self._program_frames(stack)
        return self.own_frames(frames) or frames

    def _program_frames(self, stack: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
        frames = [frame for frame in stack if not self.is_machinery(frame[0]) and frame != _WORKER_COMMAND]
        # Beside frames that have a file, a `python -c` is some tool's way to start them.
        return [frame for frame in frames if frame[0] != "<string>"] or frames


_THIS_PYTHON = Installation(os.path.dirname(os.__file__), sys.prefix)
user_frames = _THIS_PYTHON.user_frames


def is_own_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return bool(file and _THIS_PYTHON.own_frames([(file, 0)]))


@functools.lru_cache(maxsize=256)
def assignment_of(kind: type, attribute: str) -> str | None:
    """The quoted line at which one of the user's methods of `kind` first sets `attribute`."""
    for base in filter(is_own_class, kind.__mro__):
        if place := _class_place(base):
            classes = (node for node in ast.walk(_parse(place[0])) if isinstance(node, ast.ClassDef))
            lines = [
                node.lineno
                for definition in classes
                if definition.name == base.__name__
                for node in ast.walk(definition)
                if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and node.attr == attribute
            ]
            if lines:
                return quote(place[0], min(lines))
    return None


def nested_definition(kind: type, name: str) -> str | None:
    """`file:line` of a function called `name` that is defined inside another, in the file of `kind`."""
    if place := _class_place(kind):
        for outer in ast.walk(_parse(place[0])):
            for node in ast.walk(outer) if isinstance(outer, ast.FunctionDef) else ():
                if node is not outer and isinstance(node, ast.FunctionDef) and node.name == name:
                    return show(place[0], node.lineno)
    return None


@functools.lru_cache(maxsize=16)
def _parse(file: str) -> ast.Module:
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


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
    return show(*place) if place and not _THIS_PYTHON.is_machinery(place[0]) else None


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
        return list(search(_parse(file), False))
    except RecursionError:
        return []

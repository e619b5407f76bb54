"""Decorators that put a method's calls to its object's solver."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

from mplint.flow.solver import Solver


class _HasSolver(Protocol):
    @property
    def solver(self) -> Solver: ...


P = ParamSpec("P")
S = TypeVar("S", bound=_HasSolver)
R = TypeVar("R", bound=dict[Any, Any])


def query(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """Make a method a query of its object's solver. Its arguments are positional and hashable."""
    gives_values = method.__annotations__["return"] == "Values"
    names = list(inspect.signature(method).parameters)
    at = names.index("frame") if "frame" in names else 0

    @functools.wraps(method)
    def ask(*arguments: Any) -> Any:
        return arguments[0].solver.ask((method, *arguments), arguments[at] if at else None, gives_values)

    return cast("Callable[Concatenate[S, P], R]", ask)


def searching_query(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """A query that searches the project."""

    @functools.wraps(method)
    def search(*arguments: Any) -> Any:
        return arguments[0].solver.search((method, *arguments))

    return cast("Callable[Concatenate[S, P], R]", search)


def settled_query(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """A query whose answer is the same whoever asks, with whatever effort."""

    @functools.wraps(method)
    def settle(*arguments: Any) -> Any:
        return arguments[0].solver.settle((method, *arguments))

    return cast("Callable[Concatenate[S, P], R]", settle)

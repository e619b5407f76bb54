"""What the flow engine asks about code outside the project. `mplint.models` answers."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from mplint.flow.values import Argument, Call, Frame, Member, Value, Values
from mplint.ir.facts import Node


class Library(Protocol):
    def canonical(self, name: str) -> str:
        """The one name for something that can be imported under several."""

    def knows(self, name: str) -> bool:
        """Whether this is a modelled name, or a module that holds one."""

    def names(self, key: str) -> frozenset[str]:
        """One of the models' lists of names."""

    def declared(self, module: Path, name: str) -> str:
        """The dotted name of this definition of the project's, if the user has modelled it; else the empty string."""

    def named(self, member: Member) -> str:
        """The dotted name that a member stands for, as `context.Process` does; else the empty string."""

    def kept_as(self, callee: Value, position: int, keyword: str) -> str:
        """The attribute under which the object that this call makes keeps an argument, if it does."""

    def annotated(self, name: str, annotation: Node) -> Values:
        """What a parameter with this type holds."""

    def attribute(self, owner: Value, name: str) -> Values:
        """An attribute that the project does not define."""

    def is_record(self, owner: Value) -> bool:
        """Whether programs set attributes on this library object."""

    def item(self, owner: Value, node: Node, frame: Frame) -> Values:
        """The result of subscripting, iterating or entering it; `node.op` says which."""

    def operate(self, operands: Values, node: Node, frame: Frame) -> Values:
        """The result of arithmetic, if one of the operands is a library's."""

    def call(self, callee: Value, call: Call) -> Values: ...

    def callbacks(self, callee: Value, call: Call) -> Iterable[tuple[Values, Call]]:
        """What this call makes the library call, and with which arguments."""

    def call_method(self, owner: Value) -> str:
        """The method that a library base class runs when the instance is called, if any."""

    def passes_on(self, callee: Value) -> bool:
        """Whether the result of calling this may be, or hold, its arguments."""

    def has_method(self, name: str) -> bool:
        """Whether a model has a method of this name that calls back or passes its arguments on."""

    def keeps_receiver(self, method: str) -> bool:
        """Whether some library's method of this name returns the object that it is called on."""

    def kept(self, owner: Value) -> Iterable[Argument]:
        """The iterables whose items this library object yields."""

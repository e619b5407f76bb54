"""A value that crosses, and the way from the payload down to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from mplint.execution.worlds import Setting
from mplint.flow.values import Hop, Trail, Value
from mplint.ir.facts import Op

if TYPE_CHECKING:
    from mplint.crossings.crossing import Crossing, Payload


class Edge(NamedTuple):
    holder: Value | None
    #: How the holder reaches the value: `.transform`, `[i]`.
    label: str
    value: Value
    trail: Trail | None


@dataclass(frozen=True)
class Sent:
    crossing: Crossing
    payload: Payload
    edges: tuple[Edge, ...]
    #: Where it is serialized.
    settings: list[Setting]

    @property
    def value(self) -> Value:
        return self.edges[-1].value

    @property
    def path(self) -> str:
        return "".join(edge.label for edge in self.edges)

    def within(self, keep: Callable[[Setting], bool]) -> Sent:
        return Sent(self.crossing, self.payload, self.edges, list(filter(keep, self.settings)))

    @property
    def trail(self) -> Trail | None:
        return self.edges[-1].trail


def is_write(hop: Trail) -> bool:
    """Whether the hop changes an object that already exists."""
    return (
        hop.hop is Hop.STORED
        or (hop.hop is Hop.PUT and hop.node.op is Op.SET_ITEM)
        or (hop.hop is Hop.PUT and hop.node.op is Op.CALL and not hop.node.users)
    )

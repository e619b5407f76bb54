"""The base of the engine's parts, each of which answers one family of queries."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mplint.flow.engine import Flow


class Part:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.solver = flow.solver
        self.frames = flow.frames

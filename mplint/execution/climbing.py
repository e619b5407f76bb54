"""The walk from a place up through the calls that lead to it."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from mplint.flow.engine import Flow
from mplint.flow.values import Call, Caller, Frame
from mplint.ir.facts import Node

#: The frames whose callers one walk asks for, unless it says otherwise.
MAX_FRAMES = 120


@dataclass(frozen=True, eq=False)
class Rung:
    site: Node
    frame: Frame
    #: Who makes the call that leads from here to the rung below.
    by: Caller = Caller.CODE
    below: Rung | None = None
    height: int = 0

    def downwards(self) -> Iterator[Rung]:
        rung: Rung | None = self
        while rung:
            yield rung
            rung = rung.below

    @property
    def way(self) -> tuple[Node, ...]:
        """From this place down to the one where the walk began."""
        return tuple(rung.site for rung in self.downwards())


@dataclass
class Climb:
    #: The calls that a rung's frame is entered by.
    callers: Callable[[Rung], Iterable[Call]]
    #: A rung that fails this is dropped, with all that only it leads to.
    passes: Callable[[Rung], bool] = lambda _: True
    #: How many ways through one frame are followed.
    ways: int = 1
    most_frames: int = MAX_FRAMES
    most_height: int = MAX_FRAMES
    #: The rungs at which a way has ended: nothing calls them, or they are at the greatest height.
    tops: list[Rung] = field(default_factory=list)

    def rungs(self, site: Node, frame: Frame, *, deep_first: bool = False) -> Iterator[Rung]:
        """Nearest first, unless `deep_first`."""
        pending = deque([Rung(site, frame)])
        visits: Counter[Frame] = Counter()
        while pending:
            if not self.passes(rung := pending.popleft()):
                continue
            if visits[rung.frame] < self.ways and len(visits) <= self.most_frames:
                visits[rung.frame] += 1
                calls = self.callers(rung) if rung.height < self.most_height else ()
                above = [Rung(call.site, call.frame, call.by, rung, rung.height + 1) for call in calls]
                self.tops += [] if above else [rung]
                pending.extendleft(reversed(above)) if deep_first else pending.extend(above)
            yield rung

    def reaches_top(self, site: Node, frame: Frame) -> bool:
        """Whether some way passes from an entry point down to the place."""
        return any(self.tops for _ in self.rungs(site, frame, deep_first=True))


def calls_into(flow: Flow, frame: Frame) -> list[Call]:
    """The calls that the project makes to run this frame. A class body runs where it stands."""
    scope = frame.scope
    if scope.kind == "class":
        return [Call(scope.definition, flow.frames.of(scope.definition.scope, frame), ())]
    entered = flow.callers.invocations(frame) if scope.is_function else ()
    return [frame.call for frame in entered if frame.call and frame.call.by is not Caller.USER]


def open_calls_into(flow: Flow, rung: Rung) -> list[Call]:
    """The same for all the ways to run the rung's function, with each call once."""
    calls = {call.site: call for call in calls_into(flow, flow.frames.open(rung.site.scope))}
    return [call._replace(frame=flow.frames.open(site.scope)) for site, call in calls.items()]

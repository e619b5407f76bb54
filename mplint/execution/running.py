"""The code that can run from some entry points, such as everything that a worker can call."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Iterator

from mplint.flow.attributes import is_property
from mplint.flow.classes import is_on_self, self_class
from mplint.flow.engine import Flow
from mplint.flow.uses import calls_of
from mplint.flow.values import Caller, Class, Frame
from mplint.ir.facts import Node, Op, Scope

MAX_FRAMES = 150
_MAX_CALL_DEPTH = 8
_FRAMES_PER_FUNCTION = 3
#: Frames that the solver may read to tell what the calls enter.
_MAX_READ = 500


class Running:
    def __init__(
        self, flow: Flow, entries: Iterable[Frame], depth: int = _MAX_CALL_DEPTH, *, thorough: bool = False
    ) -> None:
        self._flow = flow
        #: Each frame, with the call in its caller that was followed to it.
        self.frames: dict[Frame, tuple[Node, Frame] | None] = dict.fromkeys(entries)
        #: Whether calls were left unfollowed for a limit.
        self.is_cut_short = False
        with flow.solver.thorough() if thorough else flow.solver.glancing(), flow.solver.counting() as read:
            self._follow_calls(depth, read)

    def _follow_calls(self, depth: int, read: set[object]) -> None:
        flow = self._flow
        visits = Counter(frame.scope for frame in self.frames)
        level = list(self.frames)
        for _ in range(depth):
            callers, level = level, []
            for caller in callers:
                if len(self.frames) >= MAX_FRAMES or len(read) > _MAX_READ:
                    self.is_cut_short = True
                    return
                for site in self._sites(caller.scope):
                    for frame in flow.calls.callees(site, caller):
                        is_local = frame.call is None or frame.call.by is not Caller.WORKER
                        if is_local and frame not in self.frames and visits[frame.scope] < _FRAMES_PER_FUNCTION:
                            visits[frame.scope] += 1
                            self.frames[frame] = site, caller
                            level.append(frame)
        self.is_cut_short = bool(level)

    def _sites(self, scope: Scope) -> Iterator[Node]:
        yield from scope.nodes(Op.CALL)
        for read in scope.nodes(Op.ATTR):
            cls = self_class(read.base)
            if cls and (method := self._flow.classes.method(Class(cls, None), read.text)) and is_property(method):
                yield read
        for op in (Op.ITEM, Op.ELEMENT, Op.WITH):
            yield from (node for node in scope.nodes(op) if is_on_self(node.base))

    @functools.cached_property
    def scopes(self) -> dict[Scope, None]:
        return dict.fromkeys(frame.scope for frame in self.frames)

    def nodes(self, op: Op) -> Iterator[tuple[Node, Frame]]:
        return ((node, frame) for frame in self.frames for node in frame.scope.nodes(op))

    def method_calls(self, *names: str) -> Iterator[tuple[Node, Frame]]:
        reads = ((read, frame) for read, frame in self.nodes(Op.ATTR) if not names or read.text in names)
        return ((call, frame) for read, frame in reads for call in calls_of(read))

    def way_to(self, frame: Frame) -> list[tuple[Node, Frame]]:
        """The calls from an entry point down to this frame."""
        way = []
        while step := self.frames.get(frame):
            way.append(step)
            frame = step[1]
        return way[::-1]

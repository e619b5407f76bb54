"""Turns provenance into findings that a maintainer can follow."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from mplint.base.finding import Finding, Step
from mplint.crossings.sent import Sent
from mplint.execution.worlds import Setting, describe
from mplint.flow.values import Frame, Hop, Trail
from mplint.ir.codebase import Codebase
from mplint.ir.facts import Node, Op

if TYPE_CHECKING:
    from mplint.crossings.crossing import Crossing

Note = tuple[Node, str]
_MAX_STEPS = 16
_MAX_QUOTE = 50


class Traces:
    def __init__(self, code: Codebase) -> None:
        self._code = code
        #: Where the trace of each finding begins, and its crossing.
        self.made_from: dict[Finding, tuple[Node, Crossing | None]] = {}

    def finding(
        self,
        at: Node,
        message: str,
        *,
        advice: str,
        crossing: Crossing | None = None,
        fails: Collection[Setting] | str = "",
        notes: Iterable[Note] = (),
        **hints: Any,
    ) -> Finding:
        """`{fails}` in the message becomes where it fails. The analysis fills in the code."""
        where = fails if isinstance(fails, str) else describe(fails)
        notes = list(notes)
        steps: dict[tuple[object, int], Step] = {}
        for node, note in notes:
            steps[node.module, node.range[0]] = Step(self._code.span(node), note)
        trace = list(steps.values())
        if len(trace) > _MAX_STEPS:
            trace[_MAX_STEPS // 2 : -_MAX_STEPS // 2] = []
        finding = Finding(
            code="",
            message=message.replace("{fails}", where.replace("every", "any") if "cannot" in message else where),
            span=self._code.span(at),
            trace=tuple(trace),
            boundary=self._code.span(crossing.site) if crossing and not crossing.is_presumed else None,
            fails=where,
            advice=advice,
            _hints=hints,
        )
        self.made_from[finding] = notes[0][0] if notes else at, crossing
        return finding

    def sent(self, sent: Sent, at: Node, subject: str, problem: str, *, advice: str, **hints: Any) -> Finding:
        """A finding of the form "SUBJECT reaches BOUNDARY as PATH and PROBLEM on PLATFORMS"."""
        crossing, path = sent.crossing, sent.path
        verb = "comes back from" if sent.payload.returned else "reaches"
        notes = [note for edge in sent.edges[::-1] for note in self.of_trail(edge.trail) if note[0] is not at]
        if crossing.is_presumed:
            notes.append((crossing.site, "this is pickled for each worker of any DataLoader that gets it"))
        else:
            notes.append(
                (crossing.site, f"`{crossing.title}` {'gets back' if sent.payload.returned else 'sends'} `{path}`")
            )
        message = f"{subject} {verb} {self.name(crossing)} as `{path}` and {problem} {{fails}}"
        return self.finding(at, message, advice=advice, crossing=crossing, fails=sent.settings, notes=notes, **hints)

    def name(self, crossing: Crossing) -> str:
        return "any DataLoader" if crossing.is_presumed else f"`{crossing.title}` ({self.place(crossing.site)})"

    def place(self, node: Node) -> str:
        span = self._code.span(node)
        path = self._code.project.name_of(span.path)
        return f"{path}:{f'cell {span.cell}:' if span.cell else ''}{span.start.row}"

    def quote(self, node: Node) -> str:
        text = " ".join(self._code.text(node).split())
        if len(text) > _MAX_QUOTE and node.op is Op.CALL:
            text = self.quote(node.callee).strip("`") + "(...)"
        return f"`{text if len(text) <= _MAX_QUOTE + 5 else text[:_MAX_QUOTE] + '...'}`"

    def of_calls(self, way: Iterable[tuple[Node, Frame]]) -> Iterator[Note]:
        return ((site, f"`{frame.scope.qualified_name}` runs {self.quote(site)}") for site, frame in way)

    def of_start(self, crossing: Crossing) -> Note:
        if crossing.is_presumed:
            return crossing.site, "each worker of any DataLoader that gets this dataset has a copy of it"
        return crossing.site, f"`{crossing.title}` starts the workers"

    def of_trail(self, trail: Trail | None) -> list[Note]:
        """The notable hops, oldest first, from where the value was made."""
        notes: list[Note] = []
        hops = list(trail.hops()) if trail else []
        computed = [index for index, hop in enumerate(hops) if hop.hop is Hop.COMPUTED]
        made = [index for index, hop in enumerate(hops) if hop.hop is Hop.MADE]
        for hop in hops[: (computed[-1:] or made[:1] or [len(hops)])[0] + 1]:
            if not (computed and hop.hop is Hop.MADE) and (note := self._note(hop)):
                notes.append((hop.node, note))
        return notes[::-1]

    def _note(self, hop: Trail) -> str:
        node = hop.node
        if hop.hop is Hop.MADE and node.op is Op.CALL:
            return f"{self.quote(node)} is made"
        if hop.hop is Hop.COMPUTED:
            return f"{self.quote(node)} is computed with grad on"
        if hop.hop is Hop.RETURNED and node.scope.kind != "lambda":
            return f"{'yielded' if node.op is Op.YIELD else 'returned'} by `{node.scope.qualified_name}`"
        if hop.hop is Hop.STORED and node.op is Op.RETURN:
            return f"cached as `{node.scope.qualified_name}`"
        if hop.hop is Hop.STORED or (hop.hop is Hop.PUT and node.op is Op.SET_ITEM):
            return f"stored as {self.quote(node)}"
        if hop.hop is Hop.PUT and node.op is Op.CALL and not node.users:
            return f"added by {self.quote(node.callee)}"
        if hop.hop is Hop.PASSED and (calls := [user for user in node.users if user.op is Op.CALL]):
            return f"passed to {self.quote(calls[0].callee)}"
        return ""

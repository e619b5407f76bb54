"""The output of `mplint crossings`: what was seen at each boundary, and what could not be."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mplint.report.json import dumps, located
from mplint.report.model import counted, place, printable

if TYPE_CHECKING:
    from mplint.crossings.listing import ListedCrossing
    from mplint.driver.analysis import CrossingsReport


def render(reports: Sequence[CrossingsReport], *, as_json: bool = False) -> str:
    crossings = [crossing for report in reports for crossing in report.crossings]
    limits = [limit for report in reports for limit in report.limits]
    if as_json:
        rows = [
            {
                **located(crossing.span),
                "boundary": crossing.boundary,
                "serializer": crossing.serializer,
                "start_methods": list(crossing.methods),
                "workers": crossing.workers,
                "sent": [
                    {"name": sent.name, "values": list(sent.values), "resolved": sent.resolved}
                    for sent in crossing.sent
                ],
            }
            for crossing in crossings
        ]
        return dumps({"crossings": rows, "limits": [{**located(cut.span), "message": cut.note} for cut in limits]})
    lines = []
    for crossing in crossings:
        head, *sent = describe(crossing)
        lines += [f"{place(crossing.span)}: {head}", *sent]
    lines += (f"{place(cut.span)}: not fully analysed: {cut.note}" for cut in limits)
    unresolved = sum(not all(sent.resolved for sent in crossing.sent) for crossing in crossings)
    cut_short = f" {counted(len(limits), 'place')} not fully analysed." if limits else ""
    lines.append(f"Found {counted(len(crossings), 'crossing')}, {unresolved} with unresolved values.{cut_short}")
    return "".join(f"{printable(line)}\n" for line in lines)


def describe(crossing: ListedCrossing) -> Iterator[str]:
    how = f"{crossing.serializer}; {', '.join(crossing.methods) or 'no start method'}; workers: {crossing.workers}"
    yield f"{crossing.boundary} ({how})"
    for sent in crossing.sent:
        values = [*sent.values, *([] if sent.resolved else ["(unresolved)"])]
        yield f"    {sent.name}: {', '.join(values) or '(nothing)'}"

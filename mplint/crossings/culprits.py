"""Chooses, of the values that keep one crossing from working, those that a maintainer should be told of."""

from __future__ import annotations

from mplint.crossings.pickling import Pickling
from mplint.crossings.sent import Sent
from mplint.flow.values import creation

#: With more culprits behind one bound method, the cure is to send less, not to mend each.
_FEW = 5
_RECEIVER = ".__self__"


def worth_reporting(pickling: Pickling, culprits: list[Sent]) -> list[Sent]:
    first: dict[object, Sent] = {}
    for sent in (sent for sent in culprits if not _is_inside_resource(pickling, sent)):
        first.setdefault(_fault(pickling, sent), sent)
    culprits = list(first.values())
    dragged = [sent for sent in culprits if sent.path.startswith(sent.payload.name + _RECEIVER)]
    if len({sent.path for sent in dragged}) <= _FEW:
        return culprits
    nearest = min(len(sent.edges) for sent in dragged)
    return [sent for sent in culprits if sent not in dragged or len(sent.edges) == nearest]


def _is_inside_resource(pickling: Pickling, sent: Sent) -> bool:
    """A thread and what it holds are one fault."""
    holders = (pickling.resource(edge.value) for edge in sent.edges[:-1])
    return any(held and held.kind != "process" and pickling.is_refused(held, sent) for held in holders)


def _fault(pickling: Pickling, sent: Sent) -> object:
    """The handles that one function opens, and opens again, for one attribute are one fault."""
    resource, made = pickling.resource(sent.value), creation(sent.value)
    is_handle = resource and resource.kind == "handle" and sent.edges[-1].label.startswith(".")
    return (sent.path, sent.edges[-1].holder, made.site.scope) if is_handle and made else id(sent)

"""What crosses the boundary under the cursor."""

from __future__ import annotations

import re

from lsprotocol import types

from mplint.frontends.server.view import View, overlaps
from mplint.report.crossings import describe


def hover(view: View, params: types.HoverParams) -> types.Hover | None:
    uri, cursor = params.text_document.uri, types.Range(params.position, params.position)
    path = view.path_shown_at(uri)
    placed = [
        (view.location(crossing.span), crossing) for crossing in (view.snapshot.crossings_in(path) if path else ())
    ]
    under = [
        (place.range, crossing) for place, crossing in placed if place.uri == uri and overlaps(place.range, cursor)
    ]
    if not under:
        return None
    text = "\n".join(line for _, crossing in under for line in describe(crossing))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    contents = types.MarkupContent(types.MarkupKind.Markdown, f"Process boundary\n\n{fence}text\n{text}\n{fence}")
    return types.Hover(contents, under[-1][0])

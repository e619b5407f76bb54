"""A digest of what an analysis has taken from a file. An edit that keeps it changes no finding."""

from __future__ import annotations

import hashlib

from mplint.map.excerpts import excerpt
from mplint.map.summary import Summary
from mplint.workspace.footprint import Reading


def digest(text: str, summary: Summary, reading: Reading) -> str:
    """Docstrings, comment lines and unread bodies are left out, unless they move a reported place."""
    if not summary.is_parsed or max(reading.pieces, default=0) > len(summary.bodies):
        return ""
    lines = text.split("\n")
    code = [
        [line for line in excerpt(lines, summary, piece).text.split("\n") if line.lstrip()[:1] not in "#"]
        for piece in sorted(reading.pieces)
    ]
    taken = code, lines[: reading.last_row], summary.imports, summary.about(reading.words)
    return hashlib.sha256(repr(taken).encode(errors="surrogatepass")).hexdigest()

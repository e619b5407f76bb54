"""A file that matters to the result could not be analysed.

## Why it fails
mplint has to read a file to know what crosses a boundary. If the file has a syntax error, is Python 2,
cannot be decoded or is past one of the limits, silence would pass it off as clean. In a notebook, a
cell with a syntax error is left out and the other cells are checked.

## Not reported
A syntax error in a file that no crossing leads to, data files that only look like settings, and
templates of configs, such as those of a Helm chart.

## Fix
None.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding, Position, Span
from mplint.crossings.program import Program


def check(program: Program) -> Iterator[Finding]:
    code = program.code
    for path, (span, cause) in code.errors().items():
        yield Finding(
            code="",
            message=f"this file was not checked: {cause}",
            span=span or Span(path, Position(1, 1), Position(1, 1)),
            advice="mend the file, or add it to `exclude`",
        )
    for span, cause in code.broken_cells.items():
        yield Finding(
            code="", message=f"this cell was not checked: {cause}", span=span, advice="mend or delete the cell"
        )

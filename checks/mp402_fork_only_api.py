"""Code that declares Windows support uses an API that needs fork.

## Why it fails
Windows has neither fork nor forkserver. `get_context("fork")` raises `ValueError: cannot find context for
'fork'`, and `os.fork` does not exist.

## Not reported
Projects that do not declare Windows or "OS Independent", in a classifier or in `platforms`; calls inside `try` or
`suppress`; calls with a test of the platform on every way to them, such as a `skipif` mark on a test.

## Fix
None: spawn needs everything to pickle, so it is no drop-in replacement.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.forking import fork_only_calls, is_reached_on_windows


def check(program: Program) -> Iterator[Finding]:
    targets = program.targets
    if "windows" not in (targets.platforms if targets.explicit else targets.declared):
        return
    evidence = "`platforms` names Windows" if targets.explicit else "the project declares that it runs there"
    for site, method in fork_only_calls(program):
        if is_reached_on_windows(program, site):
            yield program.traces.finding(
                site,
                f"{program.traces.quote(site)} needs {method}, which Windows lacks, and {evidence}",
                advice="test the platform first and fall back to spawn, or stop declaring Windows",
                fails="on Windows",
            )

"""Measures what mplint misses.

`boundaries` compares the boundaries that a search by name finds with those that `mplint crossings` lists.
`planted` turns working callables into lambdas and closures, on a copy, and counts those that are reported.
All of a tree's faults are planted at once, so one that is wrapped by another can show as a miss.
"""

from __future__ import annotations

import argparse
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import corpus
from benchmarks.corpus import Tree
from benchmarks.planting import MARK, UNPROVEN, Fault, plant
from benchmarks.running import mplint_json, print_row, print_table, relative, share
from benchmarks.sites import Site, modules, sites

_SUBJECTS = {"dataset", "target", "func", "fn", "f", "function"}
_PLANTED = re.compile(rf"(?:lambda \*?)?{MARK}(\d+)")


def boundaries(trees: Sequence[Tree]) -> None:
    print_table(
        ["Tree", "Found by name", "Listed", "Share", "Crossings with a callable or dataset", "Resolved", "Share"]
    )
    totals = [0, 0, 0, 0]
    gaps = []
    for tree in trees:
        root = tree.fetched()
        with tempfile.TemporaryDirectory() as cache:
            crossings = mplint_json(root, Path(cache), "crossings")["crossings"]
        live = [site for module in modules(root) for site in sites(module) if site.has_workers]
        unlisted = [site for site in live if not any(_is_at(site, crossing) for crossing in crossings)]
        subjects = [(each, sent) for each in crossings for sent in each["sent"] if sent["name"] in _SUBJECTS]
        unresolved = [(each, sent) for each, sent in subjects if not sent["resolved"]]
        counts = [len(live), len(live) - len(unlisted), len(subjects), len(subjects) - len(unresolved)]
        totals = [total + count for total, count in zip(totals, counts, strict=True)]
        _print_counts(tree.path.name, *counts)
        for site in unlisted:
            gaps.append(f"{tree.path.name}/{site.module.path.relative_to(root)}:{site.call.lineno}: not listed")
        for each, sent in unresolved:
            gaps.append(f"{tree.path.name}/{relative(root, each)}:{each['location']['row']}: {sent['name']} unresolved")
    _print_counts("total", *totals)
    print("", *gaps, sep="\n")


def planted(trees: Sequence[Tree], keep: Path | None) -> None:
    print_table(["Tree", "Planted", "Reported"])
    outcomes: list[tuple[Tree, Fault, bool]] = []
    for tree in trees:
        with tempfile.TemporaryDirectory() as folder:
            root = tree.copy_into((keep or Path(folder)).resolve())
            faults = plant(root)
            findings = mplint_json(root, Path(folder, "cache"), "--select=MP101,MP102,MP106") if faults else []
            reported = set(map(_fault_number, findings)) - {None}
        outcomes += [(tree, fault, number in reported) for number, fault in enumerate(faults)]
        print_row(tree.path.name, len(faults), len(reported))
    groups: dict[str, list[bool]] = defaultdict(list)
    for _, fault, found in outcomes:
        groups[f"{fault.role} ({fault.manner})"].append(found)
    proven = [found for _, fault, found in outcomes if fault.role != UNPROVEN]
    print_table(["Callable (planted at)", "Planted", "Reported", "Share"])
    for name, hits in [*sorted(groups.items()), ("all with a boundary in sight", proven)]:
        print_row(name, len(hits), sum(hits), share(sum(hits), len(hits)))
    print()
    for tree, fault, found in outcomes:
        if not found:
            print(f"missed {tree.path.name}/{fault.place}: {fault.role}, given at {fault.use}")


def _is_at(site: Site, crossing: dict[str, Any]) -> bool:
    if Path(crossing["filename"]) != site.module.path:
        return False
    return bool(site.call.lineno <= crossing["location"]["row"] <= (site.call.end_lineno or 0))


def _print_counts(name: str, found: int, listed: int, subjects: int, resolved: int) -> None:
    print_row(name, found, listed, share(listed, found), subjects, resolved, share(resolved, subjects))


def _fault_number(finding: dict[str, Any]) -> int | None:
    """A finding counts only if it points at the planted lambda or closure itself."""
    if finding["cell"] is not None:
        return None
    line = Path(finding["filename"]).read_bytes().splitlines()[finding["location"]["row"] - 1]
    match = _PLANTED.match(line.decode(errors="replace"), finding["location"]["column"] - 1)
    return int(match[1]) if match else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("boundaries", "planted"))
    corpus.add_arguments(parser, "all")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the planted copies in this new folder")
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep}: exists already")
    if options.measure == "boundaries":
        boundaries(corpus.chosen(options))
    else:
        planted(corpus.chosen(options), options.keep)


if __name__ == "__main__":
    main()

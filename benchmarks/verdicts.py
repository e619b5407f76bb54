"""Reruns the corpus and compares the findings with the model-labelled verdicts in verdicts.tsv.

A finding without a row is gained, and is printed as a row to fill in. A row without a finding is lost.
A verdict is `true`, `false`, or `unread` for a finding outside the sample. Exits 1 on any difference.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import corpus
from benchmarks.corpus import Tree
from benchmarks.running import mplint_json, print_row, print_table, relative, share

#: Tree, place and code.
Key = tuple[str, str, str]
_VERDICTS = ("true", "false", "unread")


def place(root: Path, finding: dict[str, Any]) -> str:
    cell = "" if finding["cell"] is None else f":cell {finding['cell']}"
    return f"{relative(root, finding)}{cell}:{finding['location']['row']}:{finding['location']['column']}"


def read_verdicts(path: Path) -> dict[Key, tuple[str, str]]:
    verdicts = {}
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if not line or line.startswith(("#", "tree\t")):
            continue
        cells = line.split("\t")
        if len(cells) != 5 or cells[3] not in _VERDICTS:
            sys.exit(f"{path}:{number}: expected tree, place, code, {'|'.join(_VERDICTS)} and reason, between tabs")
        verdicts[cells[0], cells[1], cells[2]] = cells[3], cells[4]
    return verdicts


def gather(trees: Sequence[Tree], reuse: Path | None, save: Path | None) -> dict[Key, str]:
    """The message of each finding."""
    runs: dict[str, list[dict[str, Any]]] = json.loads(reuse.read_bytes()) if reuse else {}
    for tree in trees:
        if tree.path.name not in runs:
            with tempfile.TemporaryDirectory() as cache:
                found = mplint_json(tree.fetched(), Path(cache))
            runs[tree.path.name] = [{"place": place(tree.path, finding), **finding} for finding in found]
            print(f"{tree.path.name}: {len(found)} findings", file=sys.stderr, flush=True)
        if save:
            save.write_text(json.dumps(runs))
    names = [tree.path.name for tree in trees]
    return {(name, found["place"], found["code"]): found["message"] for name in names for found in runs[name]}


def compare(findings: dict[Key, str], verdicts: dict[Key, tuple[str, str]]) -> bool:
    gained, lost = sorted(findings.keys() - verdicts.keys()), sorted(verdicts.keys() - findings.keys())
    print(f"Gained: {len(gained)}")
    for key in gained:
        print(*key, "unread", findings[key], sep="\t")
    print(f"\nLost: {len(lost)}")
    for key in lost:
        print(*key, *verdicts[key], sep="\t")
    by_rule: dict[str, Counter[str]] = defaultdict(Counter)
    for key in findings:
        by_rule[key[2]][verdicts[key][0] if key in verdicts else "unread"] += 1
    print_table(["Rule", "Findings", "Read", "True", "Share true"])
    for code, counts in [*sorted(by_rule.items()), ("all", sum(by_rule.values(), Counter[str]()))]:
        read = counts["true"] + counts["false"]
        print_row(code, counts.total(), read, counts["true"], share(counts["true"], read))
    return not gained and not lost


def compare_modes(trees: Sequence[Tree]) -> bool:
    """Compares whole findings, with their traces and fixes, with those of a cold run in two processes."""
    print_table(["Tree", "Findings", "Warm cache", "--jobs 1", "--exhaustive"])
    differences = []
    for tree in trees:
        root = tree.fetched()
        with tempfile.TemporaryDirectory() as folder:
            cache = Path(folder)
            cold = mplint_json(root, cache, "--jobs=2")
            runs = {"warm": mplint_json(root, cache)}
            runs.update((flag, mplint_json(root, cache, "--no-cache", flag)) for flag in ("--jobs=1", "--exhaustive"))
        print_row(tree.path.name, len(cold), *("same" if run == cold else "differs" for run in runs.values()))
        for mode, run in runs.items():
            for side, these, those in (("cold", cold, run), (mode, run, cold)):
                differences += [
                    f"{tree.path.name} {place(root, found)} {found['code']}: cold against {mode}, only in {side}"
                    for found in these
                    if found not in those
                ]
    print("", *differences, sep="\n")
    return not differences


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    corpus.add_arguments(parser, "all")
    parser.add_argument("--verdicts", type=Path, default=corpus.HERE / "verdicts.tsv")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the findings as JSON, after each tree")
    parser.add_argument("--reuse", type=Path, metavar="FILE", help="run only the trees that this saved file lacks")
    parser.add_argument("--modes", action="store_true", help="check that cache, jobs and --exhaustive change nothing")
    options = parser.parse_args()
    for path in filter(None, (options.verdicts, options.reuse)):
        if not path.is_file():
            parser.error(f"{path}: no such file")
    trees = corpus.chosen(options)
    if options.modes:
        return 0 if compare_modes(trees) else 1
    names = {tree.path.name for tree in trees}
    verdicts = {key: row for key, row in read_verdicts(options.verdicts).items() if key[0] in names}
    return 0 if compare(gather(trees, options.reuse, options.save), verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

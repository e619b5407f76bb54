"""Times mplint, flake8, pyflakes and ruff on the same trees, and compares the ratios with the targets.

Times are wall-clock seconds of the whole command, with each tool's default number of processes.
Memory is the largest sum of the resident sizes of all processes, sampled in a run of its own.
"""

from __future__ import annotations

import argparse
import compileall
import contextlib
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks import corpus
from benchmarks.corpus import Tree
from benchmarks.generated import SHAPES
from benchmarks.running import MPLINT, environment, mplint_json, print_row, print_table, relative

# flake8 has no option that unloads an installed plugin. `--extend-ignore` covers workers that are spawned afresh.
_PLAIN_FLAKE8 = """\
import sys
from flake8.main.cli import main
from flake8.plugins import finder
find = finder.find_plugins
finder.find_plugins = lambda *args: [plugin for plugin in find(*args) if plugin.package != "mplint"]
sys.exit(main())
"""
PEERS = {
    "flake8": (sys.executable, "-c", _PLAIN_FLAKE8, "--isolated", "--extend-ignore=MP"),
    "pyflakes": (sys.executable, "-m", "pyflakes"),
    "ruff": (sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--output-format=concise"),
}
SECTIONS = ("trees", "edit", "plugin", "start-up", "scaling", "literal", "memory")
_EDITED = ("lightning", "transformers")
_WITH_PLUGIN = ("lightning", "django")
_LARGEST = "transformers"
_START_UP_RUNS = 9
_SAMPLE_SECONDS = 0.02

#: What was run, the target, the measured figure, and whether it meets the target.
Outcome = tuple[str, str, str, bool]


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="mplint-speed-") as folder:
        yield Path(folder).resolve()


@contextlib.contextmanager
def started(command: Sequence[str], root: Path, cache: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Waits for the command on leaving. A crash, which can be quick, must not pass for a result."""
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, cwd=root, env=environment(cache), stdout=subprocess.DEVNULL, stderr=errors) as p:
            yield p
        errors.seek(0)
        said = errors.read().decode(errors="replace")
    if p.returncode not in (0, 1) or "Traceback (most" in said or "No module named" in said:
        sys.exit(f"{root}: {' '.join(command)} exited with {p.returncode}\n{said}")


def seconds(tool: Sequence[str], root: Path, cache: Path, path: str = ".") -> float:
    start = time.perf_counter()
    with started([*tool, path], root, cache):
        pass
    return time.perf_counter() - start


def cold_seconds(tool: Sequence[str], root: Path, path: str = ".") -> float:
    with scratch() as cache:
        return seconds(tool, root, cache, path)


def peak_megabytes(tool: Sequence[str], root: Path) -> float:
    peak = 0
    with scratch() as cache, started([*tool, "."], root, cache) as process:
        parent = psutil.Process(process.pid)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [parent, *parent.children(recursive=True)]))
            time.sleep(_SAMPLE_SECONDS)
    return peak / 1e6


def whole_trees(trees: Sequence[Tree], peers: Sequence[str], flake8: dict[Tree, float]) -> Iterator[Outcome]:
    """Also records flake8's times in `flake8`."""
    columns = ["mplint cold", "mplint warm", *peers]
    print_table(["Tree", "Lines", *(f"{column} (s)" for column in columns)])
    times: dict[Tree, list[float]] = {}
    all_lines = 0
    for tree in trees:
        root = tree.fetched()
        # Reading the files first spares the first tool the cold disk.
        lines = sum(path.read_bytes().count(b"\n") for path in corpus.python_files(root))
        with scratch() as cache:
            tools = [MPLINT, MPLINT, *(PEERS[peer] for peer in peers)]
            times[tree] = [seconds(tool, root, cache) for tool in tools]
        all_lines += lines
        print_row(tree.path.name, f"{lines:,}", *(f"{taken:.2f}" for taken in times[tree]))
    totals = dict(zip(columns, map(sum, zip(*times.values(), strict=True)), strict=True))
    print_row("total", f"{all_lines:,}", *(f"{total:.2f}" for total in totals.values()))
    for run in columns[:2]:
        print_row(f"time over {run}", "", *(f"{total / totals[run]:.2f}x" for total in totals.values()))
    if "flake8" not in peers:
        return
    flake8.update((tree, row[columns.index("flake8")]) for tree, row in times.items())
    yield faster(f"cold, {len(trees)} trees", totals["flake8"] / totals["mplint cold"], 5)
    slower = [f"{tree.name} ({row[0] / flake8[tree]:.1f}x)" for tree, row in times.items() if row[0] > flake8[tree]]
    yield "cold, trees where it is slower than flake8", "none", ", ".join(slower) or "none", not slower
    yield faster(f"warm, {len(trees)} trees", totals["flake8"] / totals["mplint warm"], 50)


def one_file_edited(trees: Sequence[Tree], peers: Sequence[str], flake8: dict[Tree, float]) -> Iterator[Outcome]:
    """Edits a file that the analysis needs, and the file of median size, which it seldom needs."""
    print_table(["Tree", "Edited file", "mplint (s)"])
    for tree in trees:
        with scratch() as folder:
            root, cache = tree.copy_into(folder), folder / "cache"
            seconds(MPLINT, root, cache)
            files = sorted(corpus.python_files(root), key=lambda path: path.stat().st_size)
            edited = {"a file of median size": files[len(files) // 2]}
            # A cache of its own, so that the listing does not warm the one under test.
            crossings = mplint_json(root, folder / "listing", "crossings")["crossings"]
            if needed := [root / relative(root, each) for each in crossings if each["filename"].endswith(".py")]:
                edited["a file with a boundary"] = needed[0]
            for kind, path in edited.items():
                path.write_bytes(path.read_bytes() + b"\nedited_by_benchmark = 1\n")
                taken = seconds(MPLINT, root, cache)
                print_row(tree.path.name, path.relative_to(root).as_posix(), f"{taken:.2f}")
                if "flake8" in peers:
                    if tree not in flake8:
                        flake8[tree] = cold_seconds(PEERS["flake8"], root)
                    yield faster(f"warm, {kind} edited, {tree.name}", flake8[tree] / taken, 10)


def plugin(trees: Sequence[Tree], flake8: dict[Tree, float]) -> Iterator[Outcome]:
    for tree in trees:
        plain = flake8.get(tree) or cold_seconds(PEERS["flake8"], tree.fetched())
        added = cold_seconds((sys.executable, "-m", "flake8", "--isolated"), tree.fetched()) / plain - 1
        yield f"flake8 with the plugin, {tree.name}", "at most 25% more", f"{added:.0%} more", added <= 0.25


def long_literal() -> Iterator[Outcome]:
    rows = "".join(f"    ({n}, 'name {n}', {n / 7:.3f}),\n" for n in range(43_000))
    pool = "def main():\n    multiprocessing.Pool().map(lambda row: row, ROWS)\n"
    parse = (sys.executable, "-c", "import ast, pathlib; ast.parse(pathlib.Path('table.py').read_bytes())")
    with scratch() as root:
        (root / "table.py").write_text(f"import multiprocessing\nROWS = [\n{rows}]\n{pool}")
        times = [cold_seconds(tool, root) for tool in (MPLINT, parse)]
        peaks = [peak_megabytes(tool, root) for tool in (MPLINT, parse)]
    measured = f"{times[0] / times[1]:.1f}x the time, {peaks[0] / peaks[1]:.1f}x the memory"
    yield "a 1.5 MB list literal", "at most 3x `ast.parse`", measured, times[0] <= 3 * times[1]


def start_up(peers: Sequence[str]) -> Iterator[Outcome]:
    tools = {"mplint": MPLINT, **{peer: PEERS[peer] for peer in peers}}
    with scratch() as root:
        (root / "small.py").write_text("def double(x):\n    return 2 * x\n\n\nprint(double(21))\n")
        # In turns, so that a busy moment hits every tool alike.
        runs = [[cold_seconds(tool, root, "small.py") for tool in tools.values()] for _ in range(_START_UP_RUNS)]
    medians = dict(zip(tools, map(statistics.median, zip(*runs, strict=True)), strict=True))
    print_table(["Start-up, no cache", "Median (s)"], [(name, f"{taken:.3f}") for name, taken in medians.items()])
    if "flake8" in peers:
        yield faster("start-up, one small file", medians["flake8"] / medians["mplint"], 1)


def scaling(size: int) -> Iterator[Outcome]:
    """Says whether the fault was found too, since a work limit can make a large project quick."""
    print_table(["Shape", "Size", "Time (s)", "Memory (MB)", "Fault found"])
    for name, shape in SHAPES.items():
        figures = []
        for count in (size, 10 * size):
            with scratch() as root, scratch() as cache:
                for file, text in shape(count).items():
                    (root / file).write_text(text)
                taken, memory = seconds(MPLINT, root, cache), peak_megabytes(MPLINT, root)
                found = any(finding["code"] == "MP102" for finding in mplint_json(root, cache))
            print_row(name, count, f"{taken:.2f}", f"{memory:.0f}", "yes" if found else "no")
            figures.append((taken, memory, found))
        (small_time, small_memory, _), (large_time, large_memory, found) = figures
        ratios = large_time / small_time, large_memory / small_memory
        measured = f"{ratios[0]:.1f}x the time, {ratios[1]:.1f}x the memory{'' if found else ', fault missed'}"
        yield f"ten times the code, {name}", "at most 12x", measured, max(ratios) <= 12 and found


def peak_memory(trees: Sequence[Tree], peers: Sequence[str]) -> Iterator[Outcome]:
    print_table(["Tree", *(f"{name} (MB)" for name in ["mplint", *peers])])
    for tree in trees:
        peaks = [peak_megabytes(tool, tree.fetched()) for tool in [MPLINT, *(PEERS[peer] for peer in peers)]]
        print_row(tree.path.name, *(f"{peak:.0f}" for peak in peaks))
        yield f"peak memory, {tree.name}", "under 1,000 MB", f"{peaks[0]:.0f} MB", peaks[0] < 1000


def faster(run: str, ratio: float, target: int) -> Outcome:
    return run, f"at least {target}x flake8's speed", f"{ratio:.1f}x", ratio >= target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    corpus.add_arguments(parser, "packages")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS, help="default: all")
    parser.add_argument("--size", type=int, default=100, help="functions, classes or scripts in the small project")
    options = parser.parse_args()
    trees, peers = corpus.chosen(options), options.peers
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in ["mplint", *peers]))
    for folder in ("mplint", "checks"):  # as pip has done for the peers
        compileall.compile_dir(corpus.HERE.parent / folder, quiet=1)
    flake8: dict[Tree, float] = {}
    # The targets name their trees. A run without those measures the ones that it was given.
    sections = {
        "trees": whole_trees(trees, peers, flake8),
        "edit": one_file_edited([tree for tree in trees if tree.name in _EDITED] or trees, peers, flake8),
        "plugin": plugin([tree for tree in trees if tree.name in _WITH_PLUGIN] or trees, flake8),
        "start-up": start_up(peers),
        "literal": long_literal(),
        "scaling": scaling(options.size),
        "memory": peak_memory([tree for tree in trees if tree.name == _LARGEST] or trees, peers),
    }
    outcomes = [outcome for name in SECTIONS if name in options.sections for outcome in sections[name]]
    print_table(["Run", "Target", "Measured", "Met"], [(*row, "yes" if met else "no") for *row, met in outcomes])


if __name__ == "__main__":
    main()

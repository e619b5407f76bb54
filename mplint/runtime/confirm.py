"""`mplint confirm`: proves each rule's claim by running its bad and good programs."""

from __future__ import annotations

import argparse
import collections
import dataclasses
import json
import math
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .. import __version__
from ..base.catalogue import Rule, rules
from . import trial
from .examples import Example, ExampleError, examples_of
from .limits import positive
from .trial import Machine, Row

#: It reports a file that cannot be read, and makes no claim about processes.
_WITHOUT_EXAMPLES = "MP001"
_RESULTS = ("confirmed", "simulated", "not run", "FAILED")
_LAYOUT = "{:<7}{:<10}{:<12}{:<8}{:<11}{}"


def confirmable_rules() -> list[Rule]:
    return [rule for rule in rules().values() if rule.code != _WITHOUT_EXAMPLES]


def main(argv: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    try:
        examples = [example for rule in _selected(options.codes) for example in examples_of(rule)]
    except ExampleError as error:
        print(f"mplint confirm: {error}", file=sys.stderr)
        return 2
    examples = [example for example in examples if options.device in (None, example.device)]
    if not examples:
        parser.error(f"those rules have no example for the device {options.device}")
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        parser.error(f"cannot write {options.json}")

    machine = trial.inspect_machine()
    print(_describe(machine))
    if options.require_gpu and not machine.gpu:
        print("mplint confirm: --require-gpu was given, and torch finds no CUDA device", file=sys.stderr)
        return 1
    print(_LAYOUT.format("rule", "example", "method", "device", "result", "detail"), flush=True)
    rows = []
    try:
        for row in _try_all(examples, machine, options.jobs, options.timeout):
            rows.append(row)
            print(_LAYOUT.format(*dataclasses.astuple(row)), flush=True)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    counts = collections.Counter(row.result for row in rows)
    print(", ".join(f"{counts[result]} {result.lower()}" for result in _RESULTS))
    if options.json and not _write_json(options.json, machine, rows):
        return 2
    return int(counts["FAILED"] > 0)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mplint confirm",
        description="Run each rule's bad and good programs under fork, spawn and forkserver.",
    )
    parser.add_argument("codes", nargs="*", metavar="CODE", help="rule codes or their beginnings (default: all)")
    parser.add_argument("--device", choices=("cpu", "cuda"), help="only the examples for this device")
    parser.add_argument("--require-gpu", action="store_true", help="fail if there is no CUDA device")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the table and the versions as JSON")
    parser.add_argument(
        "--timeout",
        type=positive,
        default=trial.TIME_LIMIT_S,
        metavar="SECONDS",
        help="the limit for each program (default: %(default)g)",
    )
    parser.add_argument(
        "-j",
        "--jobs",
        type=positive,
        default=min(4, os.cpu_count() or 1),
        metavar="N",
        help="programs to run at once (default: %(default)s)",
    )
    return parser


def _selected(codes: Sequence[str]) -> list[Rule]:
    prefixes = tuple(prefix.upper() for listed in codes for prefix in listed.split(",") if prefix)
    for prefix in prefixes:
        if not any(rule.code.startswith(prefix) for rule in confirmable_rules()):
            raise ExampleError(f"no rule with examples matches {prefix}")
    return [rule for rule in confirmable_rules() if rule.code.startswith(prefixes or "")]


def _describe(machine: Machine) -> str:
    torch = f"torch {machine.torch}" if machine.torch else "no torch"
    gpu = f"{machine.gpu} with CUDA {machine.cuda}" if machine.gpu else "no GPU"
    return f"Python {machine.python} on {machine.platform}, {torch}, {gpu}"


def _try_all(examples: Sequence[Example], machine: Machine, jobs: float, limit_s: float) -> Iterator[Row]:
    """The programs are in sessions of their own, where no signal meant for us reaches them: they are ended here."""
    is_main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main else None
    threads = ThreadPoolExecutor(math.ceil(jobs))
    try:
        futures = [
            threads.submit(trial.try_example, example, method, machine, limit_s)
            for example in examples
            for method in example.methods
        ]
        for future in futures:
            yield future.result()
    finally:
        trial.cancelled.set()
        threads.shutdown(cancel_futures=True)
        trial.cancelled.clear()
        if before is not None:
            signal.signal(signal.SIGTERM, before)


def _write_json(path: Path, machine: Machine, rows: Sequence[Row]) -> bool:
    report = {"mplint": __version__, **dataclasses.asdict(machine), "rows": list(map(dataclasses.asdict, rows))}
    try:
        path.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        print(f"mplint confirm: cannot write {path}: {error.strerror}", file=sys.stderr)
        return False
    return True

"""Reads the files in `data/`, and spells their tables out for the releases that a project uses."""

from __future__ import annotations

import functools
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mplint.workspace.targets import Targets

Table = Mapping[str, Any]


@functools.cache
def documents() -> list[dict[str, Any]]:
    return [tomllib.loads(path.read_text("utf-8")) for path in sorted(Path(__file__).with_name("data").glob("*.toml"))]


def listed(key: str) -> list[Table]:
    return [table for document in documents() for table in document.get(key, ())]


def merged(key: str) -> dict[str, Any]:
    return {name: entry for document in documents() for name, entry in document.get(key, {}).items()}


def spelled_out(key: str, targets: Targets | None) -> list[Table]:
    """With no targets, every library is taken to be a current one."""
    variants = (variant for table in listed(key) for variant in _variants(table))
    tables = [table for variant in variants if (table := _for_releases(variant, targets))]
    return [*tables, *(copy for spec in listed("copy") for copy in _copies(spec, tables))]


def _variants(table: Table) -> Iterator[Table]:
    if "variants" not in table:
        yield table
        return
    base = dict(table)
    for variant in merged("variants")[base.pop("variants")]:
        yield {**base, **variant}
        base.pop("iterates", None)  # it holds whichever variant applies, so once is enough


def _for_releases(table: Table, targets: Targets | None) -> Table | None:
    found = dict(table)
    if (limits := found.pop("only-below", ())) and not any(_is_below(limit, targets) for limit in limits):
        return None
    for limit, keys in found.pop("below", {}).items():
        found.update(keys if _is_below(limit, targets) else {})
    return found


def _is_below(limit: str, targets: Targets | None) -> bool:
    package, version = limit.split()
    if targets and package == "python":
        return not targets.requires_python(*map(int, version.split(".")))
    return bool(targets and targets.pins_below(package, version))


def _copies(spec: Table, tables: list[Table]) -> Iterator[Table]:
    def renamed(value: Any) -> Any:
        if isinstance(value, list):
            return [renamed(item) for item in value]
        if isinstance(value, dict):
            return {key: renamed(item) for key, item in value.items()}
        return re.sub(rf"^{spec['of']}\b", spec["name"], value) if isinstance(value, str) else value

    for table in tables:
        key = next(key for key in ("names", "of", "call") if key in table)
        names = [table[key]] if isinstance(table[key], str) else table[key]
        if all(name.startswith(f"{spec['of']}.") for name in names):
            copy = renamed(dict(table))
            yield copy if key == "names" else {**copy, "serializer": spec["serializer"], "method": spec["method"]}

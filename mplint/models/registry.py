"""Loads the models in `data/` and the user's own, and looks them up by name."""

from __future__ import annotations

import fnmatch
import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from mplint.models.schema import SHARED_WITH_METHODS, Boundary, ObjectModel, build
from mplint.models.tables import Table, documents, listed, merged, spelled_out
from mplint.workspace.targets import Targets


class ConsoleHook(NamedTuple):
    call: str
    since: str
    below: str


class Registry:
    def __init__(
        self, user_boundaries: Sequence[Table] = (), user_source: str = "", targets: Targets | None = None
    ) -> None:
        tables = functools.partial(spelled_out, targets=targets)
        self.aliases: dict[str, str] = merged("aliases")
        self.console_hooks = [ConsoleHook(**table) for table in listed("console-hook")]
        self._lists: dict[str, frozenset[str]] = {}
        for document in documents():
            for key, names in document.get("names", {}).items():
                self._lists[key] = self._lists.get(key, frozenset()) | frozenset(names)
        self._objects: dict[str, ObjectModel | None] = {}
        self._patterns: dict[str, list[tuple[str, ObjectModel]]] = {}
        self.objects: list[ObjectModel] = []
        self._add_objects(tables("object"))
        self.boundaries = self._boundaries(tables("boundary"), "bundled model")
        self.user_boundaries = self._boundaries(user_boundaries, f"{user_source}: boundary")
        self.boundaries += self.user_boundaries
        self.user_names = [name for boundary in self.user_boundaries for name in boundary.of or boundary.call]
        self._add_objects([{"names": [n]} for b in self.user_boundaries for n in b.of if not self.object(n)])
        self.callbacks = [build(Boundary, table, "bundled model") for table in tables("callback")]
        self._by_call: dict[tuple[str, str], list[Boundary]] = {}
        for boundary in (*self.boundaries, *self.callbacks):
            for name in boundary.call:
                for owner in boundary.of if boundary.of and not name.startswith("*") else [""]:
                    self._by_call.setdefault((owner, name), []).append(boundary)
        named = [*self._objects, *(name for _, name in self._by_call), *self.aliases]
        named += [name for names in self._lists.values() for name in names if "." in name]
        self._known = {name.rsplit(".", parts)[0] for name in named for parts in range(name.count(".") + 1)}
        self.fluent_methods = {name for model in self.objects for name, gives in model.gives.items() if gives == "self"}
        self.methods = {name.rpartition(".")[2] for _, name in self._by_call} | {"__init__"}
        self.methods |= {name for model in self.objects for name, gives in model.gives.items() if gives == "arguments"}
        self.canonical = functools.cache(self._canonical)
        self.words = functools.cache(self._words)

    def names(self, key: str) -> frozenset[str]:
        return self._lists[key]

    def _words(self, key: str) -> frozenset[str]:
        """The last part of every spelling of the list's names."""
        names = self.names(key)
        spellings = (*names, *(alias for alias, target in self.aliases.items() if target in names))
        return frozenset(name.rpartition(".")[2] for name in spellings)

    def knows(self, name: str) -> bool:
        return name in self._known or self.object(name) is not None

    def object(self, name: str) -> ObjectModel | None:
        if name not in self._objects:
            patterns = self._patterns.get(name.partition(".")[0], ())
            self._objects[name] = next((model for glob, model in patterns if _matches(name, glob)), None)
        return self._objects[name]

    def spellings(self, name: str) -> list[str]:
        """The names under which a model of this type may be listed."""
        model = self.object(name)
        patterns = [glob for glob in model.names if _matches(name, glob)] if model else []
        return list(dict.fromkeys([name, *patterns, *([model.like] if model and model.like else [])]))

    def for_call(self, name: str) -> list[Boundary]:
        """The boundaries and callbacks of a function or constructor, or of "*.method"."""
        return [boundary for spelling in self.spellings(name) for boundary in self._by_call.get(("", spelling), ())]

    def for_method(self, owner: str, name: str) -> list[Boundary]:
        return [boundary for spelling in self.spellings(owner) for boundary in self._by_call.get((spelling, name), ())]

    def _canonical(self, name: str) -> str:
        if name in self.aliases:
            return self.aliases[name]
        if name not in self._known:
            parts = name.split(".")
            for length in range(len(parts) - 1, 0, -1):
                if target := self.aliases.get(".".join([*parts[:length], "*"])):
                    return self._canonical(".".join([target.removesuffix(".*"), *parts[length:]]))
        return name

    def _add_objects(self, tables: list[Table]) -> None:
        by_name = {name: table for table in tables for name in table["names"]}
        for table in tables:
            model = build(ObjectModel, {**by_name.get(table.get("like", ""), {}), **table}, "bundled model")
            self.objects.append(model)
            for name in model.names:
                if re.search(r"[*?\[]", name):
                    self._patterns.setdefault(name.partition(".")[0], []).append((name, model))
                else:
                    self._objects[name] = model

    def _boundaries(self, tables: Sequence[Table], where: str) -> list[Boundary]:
        models = [build(Boundary, table, where) for table in tables]
        pools = {
            name: table for model, table in zip(models, tables, strict=True) if not model.of for name in model.call
        }
        shared = [key.replace("_", "-") for key in SHARED_WITH_METHODS]
        for index, (model, table) in enumerate(zip(models, tables, strict=True)):
            if model.of and (pool := pools.get(model.of[0])):
                models[index] = build(Boundary, {**{key: pool[key] for key in shared if key in pool}, **table}, where)
        return models


def _matches(name: str, glob: str) -> bool:
    """Only a pattern with a single dot reaches into subpackages."""
    return fnmatch.fnmatchcase(name, glob) and glob.count(".") in (1, name.count("."))

"""Chooses the installed definitions that the engine gets to see: those on the way from the project to a hazard."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from mplint.base.reading import SourceError, decode_python
from mplint.driver.cache import Store
from mplint.ir.survey import Definition, Survey, Trait, survey
from mplint.models.registry import Registry
from mplint.workspace.installed import Installation

#: How many definitions, one using the next, may lie between a name that the project uses and a boundary.
MAX_STEPS = 4
#: The same for an object that holds something unpicklable.
MAX_HOLDERS = 3
#: The definitions that are looked at for one name that the project uses, nearest first.
MAX_DEFINITIONS = 150
#: Imports that pass one name on.
_MAX_FORWARDS = 12
#: A package that fills its namespace at run time, and the most submodules in which its names are then sought.
_EXPORTS_LATE = re.compile(r"^def __getattr__\(|\bglobals\(\)(?:\[|\.update\()", re.MULTILINE)
_MAX_SUBMODULES = 60
_DEFINITION = re.compile(rb"^(?:(?:class|def) (\w+)|(\w+) = )", re.MULTILINE)
#: What an object holds, of its own or of its maker's, is for the engine to say.
_MAY_HOLD_ANYTHING = Trait.IS_CLASS | Trait.LEAKS_LOCAL


class Name(NamedTuple):
    module: str
    name: str


class _Links(NamedTuple):
    needs: list[Name]
    uses: list[Name]
    keeps: list[Name]
    #: The modules whose imports lead to those.
    through: set[str]
    is_boundary: bool
    is_hazard: bool
    traits: int


class Selection:
    def __init__(self, installation: Installation, readable: set[str], registry: Registry, store: Store | None) -> None:
        self._installation = installation
        self._readable = readable
        self._registry = registry
        self._store = store
        self._modules: dict[str, tuple[str, Survey] | None] = {}
        self._members: dict[tuple[str, str], tuple[list[Name | str], set[str]]] = {}
        self._links: dict[Name, _Links] = {}
        # Workers that start afresh and take any function, as joblib's do, ask nothing of a library's caller.
        demanding = (b for b in registry.boundaries if (b.method, b.serializer) != ("fresh", "cloudpickle"))
        self._starters = {name for boundary in demanding for name in boundary.of or boundary.call}
        self._callbacks = {name for callback in registry.callbacks for name in callback.call}
        self._taken: dict[Name, set[str]] = {}
        self._homes = functools.cache(self._find_homes)
        #: By package, imports that stand for what it exports at run time.
        self._late_exports: dict[str, set[str]] = {}
        #: By module, the definitions to keep.
        self._chosen: dict[str, set[str]] = {}

    def add(self, dotted: str) -> set[str]:
        """Choose what matters of a name that the project uses. Gives the modules that this takes."""
        modules: set[str] = set()
        for root in self._resolve(dotted, through := set[str]()):
            if isinstance(root, Name):
                if root not in self._taken:
                    self._taken[root] = self._choose(self._wanted(root))
                modules |= self._taken[root]
        for module in (modules := modules and modules | through):
            self._chosen.setdefault(module, set())
        return {module.rsplit(".", up)[0] for module in modules for up in range(module.count(".") + 1)}

    def excerpt(self, module: str) -> tuple[Path, str] | None:
        """A package that only holds the chosen modules is empty."""
        location = self._installation.locate(module)
        if location is None or location.file is None:
            return None
        read = self._module(module) if module in self._chosen else None
        text = read[1].excerpt(read[0], self._chosen[module]) if read else ""
        return location.file, text + "".join(sorted(self._late_exports.get(module, ())))

    def _wanted(self, root: Name) -> set[Name]:
        users = self._walk(root, "uses", MAX_STEPS)
        ends = [name for name in users if self._linked(name).is_boundary]
        hooks, polls = (
            [name for name in users if self._linked(name).traits & trait]
            for trait in (Trait.HOOKS_CONSOLE, Trait.POLLS_PROCESS)
        )
        wanted = _leading_to([*ends, *hooks, *polls] if hooks and polls else ends, users)
        # Values get to a boundary through helpers that have none.
        wanted.update([helper for name in wanted for helper in self._linked(name).uses if helper in users])
        for sender in (root, *ends):
            holders = self._walk(sender, "keeps", MAX_HOLDERS)
            wanted |= _leading_to([name for name in holders if self._linked(name).is_hazard], holders)
        return wanted

    def _walk(self, root: Name, edge: str, most_steps: int) -> dict[Name, list[Name]]:
        """The definitions near the root, each with those that lead to it."""
        users: dict[Name, list[Name]] = {root: []}
        level = [root]
        for steps in range(most_steps + 1):
            following: list[Name] = []
            for name in level:
                links = self._linked(name)
                for targets, queue in ((links.needs, level), (getattr(links, edge), following)):
                    for target in targets:
                        has_room = queue is level or (steps < most_steps and len(users) < MAX_DEFINITIONS)
                        if target not in users and has_room:
                            users[target] = []
                            queue.append(target)
                        if target in users:
                            users[target].append(name)
            level = following
        return users

    def _choose(self, names: set[Name]) -> set[str]:
        """With all that they need. Gives the modules in which they and their imports lie."""
        modules: set[str] = set()
        pending = list(names)
        for name in pending:
            self._chosen.setdefault(name.module, set()).add(name.name)
            links = self._linked(name)
            modules |= {name.module, *links.through}
            pending += set(links.needs) - names
            names.update(links.needs)
        return modules

    def _linked(self, name: Name) -> _Links:
        if name not in self._links:
            read = self._module(name.module)
            assert read
            self._links[name] = self._link(name.module, read[1].definitions[name.name])
        return self._links[name]

    def _link(self, module: str, definition: Definition) -> _Links:
        through: set[str] = set()
        needs, uses, keeps = (
            list(dict.fromkeys(target for used in names for target in self._used(module, used, through)))
            for names in (definition.needs, definition.uses, definition.keeps)
        )
        registry = self._registry
        is_boundary = any(self._starts_processes(registry.canonical(name)) for name in uses if isinstance(name, str))
        models = (registry.object(registry.canonical(name)) for name in keeps if isinstance(name, str))
        is_hazard = bool(definition.traits & _MAY_HOLD_ANYTHING) or any(model and model.refused_by for model in models)
        installed = ([target for target in targets if isinstance(target, Name)] for targets in (needs, uses, keeps))
        return _Links(
            next(installed), next(installed), next(installed), through, is_boundary, is_hazard, definition.traits
        )

    def _starts_processes(self, name: str) -> bool:
        model = self._registry.object(name)
        return not self._starters.isdisjoint(self._registry.spellings(name)) or bool(model and model.acts_as)

    def _used(self, module: str, used: str, through: set[str]) -> list[Name | str]:
        if used.startswith(":"):
            return self._resolve(self._absolute(module, used[1:]), through)
        return self._within(module, used, through, 0) or [f"builtins.{used}"]

    def _resolve(self, dotted: str, through: set[str], forwards: int = 0) -> list[Name | str]:
        """The installed definitions that a name stands for, or its name in a package that is not read."""
        package, _, rest = dotted.partition(".")
        if package not in self._readable or dotted in self._callbacks:
            return [dotted]
        return self._within(package, rest, through, forwards) if forwards < _MAX_FORWARDS else []

    def _within(self, module: str, dotted: str, through: set[str], forwards: int) -> list[Name | str]:
        key = module, dotted
        if key not in self._members:
            found, passed = self._members[key] = [], set()  # An import circle finds this empty answer.
            found += self._search(module, dotted, passed, forwards)
        through |= self._members[key][1]
        return self._members[key][0]

    def _search(self, module: str, dotted: str, through: set[str], forwards: int) -> list[Name | str]:
        name, dot, rest = dotted.partition(".")
        is_submodule = name.isidentifier() and self._installation.locate(f"{module}.{name}") is not None
        # A package need not be read to get to a submodule's member.
        if is_submodule and rest and (found := self._within(f"{module}.{name}", rest, through, forwards)):
            return found
        read = self._module(module) if name else None
        if read is None:
            return []
        _, known = read
        found = [Name(module, name)] if name in known.definitions else []
        for target in known.imports.get(name, ()):
            found += self._resolve(f"{self._absolute(module, target)}{dot}{rest}", through, forwards + 1)
        for star in () if found or is_submodule or name.startswith("_") else reversed(known.starred):
            source = self._absolute(module, star)
            if source.partition(".")[0] in self._readable and self._may_define(source, name):
                found = found or self._within(source, dotted, through, forwards)
        if not (found or is_submodule or name in known.imports) and (home := self._homes(module).get(name)):
            self._late_exports.setdefault(module, set()).add(f"\nfrom .{home} import {name}")
            found = self._within(f"{module}.{home}", dotted, through, forwards)
        if found:
            through.add(module)
        return found

    def _find_homes(self, package: str) -> dict[str, str]:
        """For a package that exports at run time, the one submodule that defines each name."""
        read, installation = self._module(package), self._installation
        names = installation.submodules(package) if read and _EXPORTS_LATE.search(read[0]) else []
        homes: dict[str, set[str]] = {}
        for name in names if len(names) <= _MAX_SUBMODULES else ():
            location = installation.locate(f"{package}.{name}")
            for defined in _DEFINITION.findall(installation.read(location.file) if location and location.file else b""):
                homes.setdefault(b"".join(defined).decode(), set()).add(name)
        return {defined: found.pop() for defined, found in homes.items() if len(found) == 1}

    def _may_define(self, module: str, name: str) -> bool:
        read = self._module(module)
        return read is not None and bool(read[1].starred or name in read[1].definitions or name in read[1].imports)

    def _absolute(self, module: str, imported: str) -> str:
        if not imported.startswith("."):
            return imported
        location = self._installation.locate(module)
        package = module if location and location.folders else module.rpartition(".")[0]
        try:
            return importlib.util.resolve_name(imported, package)
        except ImportError:
            return ""

    def _module(self, module: str) -> tuple[str, Survey] | None:
        if module not in self._modules:
            location = self._installation.locate(module)
            self._modules[module] = self._read(location.file) if location and location.file else None
        return self._modules[module]

    def _read(self, path: Path) -> tuple[str, Survey] | None:
        data = self._installation.read(path)
        try:
            text, _ = decode_python(path, data)
        except SourceError as error:
            self._installation.problems[path] = error.cause
            return None
        key = f"survey-{hashlib.sha256(data).hexdigest()}"
        if cached := self._store and self._store.get(key):
            return text, Survey.decode(cached)
        made = survey(text)
        if made is None:
            self._installation.problems[path] = "the Python that runs mplint cannot parse it"
            return None
        if self._store:
            self._store.put(key, made.encode())
        return text, made


def _leading_to(ends: Iterable[Name], users: dict[Name, list[Name]]) -> set[Name]:
    found, pending = set(), list(ends)
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            pending += users[name]
    return found

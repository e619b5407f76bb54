"""Adds to a project the parts of installed packages that its imports lead to."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path

from mplint.base.environment import Environment, UnusableEnvironmentError, find_environment
from mplint.base.settings import SettingsError
from mplint.driver.cache import Store
from mplint.workspace.files import InstalledModule
from mplint.workspace.installed import Installation, stamp
from mplint.workspace.tree import Project

_MOST_WARNINGS = 3


@dataclass(frozen=True)
class Dependencies:
    #: The environment that was read.
    prefix: Path | None = None
    modules: dict[Path, InstalledModule] = field(default_factory=dict)
    releases: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def added_to(self, project: Project) -> Project:
        return project.with_installed(self.modules, self.releases)


@dataclass
class _Memory:
    """What one project took from one environment, as JSON. It holds while the files that were consulted stay."""

    consulted: dict[str, list[int]] = field(default_factory=dict)
    readable: list[str] = field(default_factory=list)
    #: By file of the project, its checksum and the installed names that it uses.
    uses: dict[str, tuple[int, list[str]]] = field(default_factory=dict)
    #: By name that is used, the modules that it leads to.
    reach: dict[str, list[str]] = field(default_factory=dict)
    #: By module, its file, distribution and excerpt.
    modules: dict[str, tuple[str, str, str]] = field(default_factory=dict)
    releases: dict[str, str] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


def find_dependencies(project: Project, store: Store | None) -> Dependencies:
    """Raises `SettingsError` if the user named an environment that is none. Any other trouble is a warning."""
    settings = project.settings
    try:
        environment = find_environment(project.root, settings.python) if settings.read_installed else None
    except UnusableEnvironmentError as error:
        if settings.python is not None:
            raise SettingsError(f"`python`: {error}") from None
        return Dependencies(warnings=(f"{error}; installed packages were not read",))
    if environment is None:
        return Dependencies()
    if not environment.site_packages:
        return Dependencies(warnings=(f"{environment.prefix} has no site-packages; installed packages were not read",))
    memory = _Reader(project, environment, store).read()
    warnings = [f"{path}: {problem}" for path, problem in sorted(memory.problems.items())]
    if len(warnings) > _MOST_WARNINGS + 1:
        warnings[_MOST_WARNINGS:] = [f"{len(warnings) - _MOST_WARNINGS} more installed files were skipped"]
    users: dict[str, set[Path]] = {}
    for user, (_, names) in memory.uses.items():
        for module in {module for name in names for module in memory.reach.get(name, ())}:
            users.setdefault(module, set()).add(Path(user))
    modules = {
        Path(path): InstalledModule(name, distribution, text, frozenset(users[name]))
        for name, (path, distribution, text) in memory.modules.items()
    }
    return Dependencies(environment.prefix, modules, memory.releases, tuple(warnings))


class _Reader:
    def __init__(self, project: Project, environment: Environment, store: Store | None) -> None:
        self._project = project
        self._environment = environment
        self._store = store
        self._key = ascii(("installed", str(project.root), environment.site_packages, project.settings.boundaries))

    def read(self) -> _Memory:
        before = self._recall()
        if before:
            uses = self._uses(before.readable, before.uses)
            if _names(uses) == _names(before.uses) and uses.keys() == before.uses.keys():
                if any(uses[path][0] != before.uses[path][0] for path in uses):
                    before.uses = uses
                    self._remember(before)
                return before
        from mplint.ir.stack import with_deep_stack

        memory = with_deep_stack(self._select)
        self._remember(memory)
        return memory

    def _select(self) -> _Memory:
        from mplint.driver.selection import Selection
        from mplint.models.packages import unread_packages
        from mplint.models.registry import Registry

        project, installation = self._project, Installation(self._environment)
        registry = Registry(project.settings.boundaries, str(project.settings.path or "settings"), project.targets)
        own_names = {name for path in project.code_files for name in (path.stem, path.parent.name)}
        missing = {name: record for name, record in installation.missing().items() if name not in own_names}
        readable = set(installation.top_names.union(missing) - sys.stdlib_module_names - unread_packages(registry))
        # The project's own code outranks an installed copy of it, and an editable install of it is no dependency.
        readable -= _own_packages(project, installation, readable)
        uses = self._uses(sorted(readable), {})
        selection = Selection(installation, readable, registry, self._store)
        reach = {name: sorted(taken) for name in sorted(_names(uses)) if (taken := selection.add(name))}
        modules = {
            name: (str(found[0]), installation.distribution(name.partition(".")[0]), found[1])
            for name in sorted(set[str]().union(*reach.values()))
            if (found := selection.excerpt(name))
        }
        problems = {
            str(path): f"this installed file was skipped: {cause}" for path, cause in installation.problems.items()
        }
        for name in missing.keys() & {name.partition(".")[0] for name in _names(uses)}:
            problems[str(missing[name])] = (
                f"`{name}` is recorded as installed, but its files are gone; install it again"
            )
        return _Memory(
            installation.consulted, sorted(readable), uses, reach, modules, installation.releases(), problems
        )

    def _uses(self, readable: list[str], known: dict[str, tuple[int, list[str]]]) -> dict[str, tuple[int, list[str]]]:
        from mplint.workspace.imported import imported_names

        packages = {name.encode(errors="replace") for name in readable}
        uses = {}
        for path in self._project.code_files:
            checksum = self._project.checksum(path)
            entry = known.get(str(path))
            if entry is None or entry[0] != checksum:
                entry = checksum, sorted(imported_names(self._project.unrecorded_data(path), packages))
            uses[str(path)] = entry
        return uses

    def _recall(self) -> _Memory | None:
        entry = self._store and self._store.get(self._key)
        memory = _Memory(**json.loads(entry)) if entry else None
        return memory if memory and all(stamp(path) == was for path, was in memory.consulted.items()) else None

    def _remember(self, memory: _Memory) -> None:
        if self._store:
            self._store.put(self._key, json.dumps(vars(memory)).encode())


def _names(uses: dict[str, tuple[int, list[str]]]) -> set[str]:
    return {name for _, names in uses.values() for name in names}


def _own_packages(project: Project, installation: Installation, installed: set[str]) -> set[str]:
    own = set()
    for path in project.code_files:
        home, name = (path.parent.parent, path.parent.name) if path.name == "__init__.py" else (path.parent, path.stem)
        if name in installed:
            location = installation.locate(name)
            if home in (project.root, project.root / "src") or (location and location.file == path):
                own.add(name)
    return own

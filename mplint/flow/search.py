"""Chooses the files in which to look for something. These rules, not the index, limit what is found."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from mplint.flow.solver import Solver
from mplint.syntax.codebase import Codebase
from mplint.syntax.facts import Module, Node, Scope

#: The measure of too many files to look through; the nearest are then taken.
MAX_FILES = 30
MAX_SUBCLASSES = 1_000
#: A method is looked for outside its class's users if it seems to be used in no more files than this.
RARE = 6
#: The searches of one part of a project share a budget of new source, of which one may spend only a share.
BASE_BUDGET_BYTES, BUDGET_SHARE, MAX_SEARCH_BYTES = 200_000, 0.005, 120_000
#: The same for side questions.
GLANCE_BUDGET_BYTES = 100_000
_SMALL_FILE_BYTES = 20_000

_DEFINITION = r"{}\b(?:(?<=def {})|(?<=class {})|(?<=^{})\s*[=:])"
_USE = r"{}\b(?<!\w{})(?<!def {})(?<!class {})"
#: Not just imported, extended, or named as a type.
_ACTIVE_USE = _USE + r"(?<!import {})(?<!-> {})(?:\s*[(.\[]|(?<!: {})(?<!\[{})(?<!\| {})(?<!    {})| +as )"


class Search:
    def __init__(self, code: Codebase, solver: Solver) -> None:
        self._code = code
        self._index = code.index
        self._solver = solver
        self._glance_budget = GLANCE_BUDGET_BYTES
        self.renew_budget()
        self._is_essential = False
        #: Imported files that a question could not afford.
        self.left_unread: dict[Path, None] = {}
        self._importers: dict[tuple[Path, str, str], list[Path]] = {}
        self._members: dict[tuple[object, ...], list[Path]] = {}
        self._exporters: dict[Path, list[Path]] = {}
        #: Where a search had to leave files out, and what it was looking for.
        self.cut_short: dict[Node, str] = {}

    def renew_budget(self) -> None:
        """For a rare question that must not go without because of all those before it."""
        self._budget = BASE_BUDGET_BYTES + BUDGET_SHARE * self._index.total_bytes
        #: For imports: when following a value, and when serving a search.
        self._import_budgets = [1.5 * self._budget, self._budget / 2]

    @contextlib.contextmanager
    def essential(self) -> Iterator[None]:
        """For the arguments of a boundary themselves, whose imports are followed whatever they cost."""
        before, self._is_essential = self._is_essential, True
        try:
            yield
        finally:
            self._is_essential = before

    def is_cheap(self, path: Path) -> bool:
        """Whether a side question may read the file. If so, it is paid for."""
        if self._code.was_read(path):
            return True
        if not self._index.fits(path, max(min(self._glance_budget, 2 * _SMALL_FILE_BYTES), 0)):
            return False
        self._glance_budget -= self._index.size(path)
        return True

    def importers(self, binding: Node, pattern: str = "") -> Iterator[Module]:
        """The other modules that may use this global; in the way that the pattern shows, if there is one."""
        key = path, name, _ = binding.module.path, binding.text, pattern
        if key not in self._importers:
            exporters = self._exporting(path) if len(self._index.files(name)) > 1 else []
            near = {user for module in exporters for user in self._may_import(module, name)}
            users = sorted(near - {path}, key=Path.as_posix)
            if len(users) > 4 * MAX_FILES:
                users = _by_nearness(users, path)[: 4 * MAX_FILES]
            wanted = pattern or (_ACTIVE_USE if len(users) > RARE else _USE)
            passing_on = [user for user in users if user.name == "__init__.py"]
            self._importers[key] = list(dict.fromkeys([*passing_on, *self._index.matching(users, wanted, name)]))
        return self._read(self._importers[key], binding, f"uses of `{name}`")

    def members(self, at: Node, name: str, classes: Iterable[Scope], *, stored: bool = False) -> Iterator[Module]:
        """The modules that may use this attribute of an instance of these classes, or store it from outside."""
        classes = tuple(classes)
        key = at.module, name, classes, stored
        if key not in self._members:
            pattern = r"\.{}(?<!\bself\.{})\s*=[^=]" if stored else r"""{}(?:(?<=\.{})\b|(?<=, ["']{})["'])"""
            paths = self._index.files(name)
            if len(paths) > 4 * RARE:
                paths = self._index.matching(
                    _by_nearness(self._related(paths, at, classes), at.module.path)[: 2 * MAX_FILES],
                    pattern,
                    name,
                )
            else:
                paths = self._index.search(name, pattern)
                paths = self._related(paths, at, classes) if len(paths) > RARE else paths
            self._members[key] = paths
        return self._read(self._members[key], at, f"uses of `.{name}`")

    def subclasses(self, cls: Scope, word: str = "", pattern: str = r"{}\b") -> Iterator[tuple[Module, str]]:
        """Classes that seem to descend from this one; with `word`, only in files that match."""
        names: dict[Path, list[str]] = {}
        family = self._index.descendants(cls.name, MAX_SUBCLASSES)
        if len(family) >= MAX_SUBCLASSES:
            self.cut_short.setdefault(cls.definition, f"subclasses of `{cls.name}`: only {len(family)} were sought")
        for path, name in family:
            names.setdefault(path, []).append(name)
        paths = list(names)
        paths = [path for path in paths if not word or self._index.mentions(path, word)]
        if len(paths) > 2 * MAX_FILES and word:  # too many to tell apart, so no use in reading some
            paths = list(filter(self._code.was_read, paths))
        if word:
            paths = self._index.matching(paths, pattern, word)
        for module in self._read(paths, cls.definition, f"subclasses of `{cls.name}`"):
            yield from ((module, name) for name in names[module.path])

    def may_provide(self, module: Path, name: str, *, by_star: bool = False) -> bool:
        """Whether importing from this file can give the name, without reading it."""
        index, is_package = self._index, module.name == "__init__.py"
        # A name that the project defines nowhere can only have been imported from a library.
        is_strict = by_star and not is_package and index.defines(name)
        if index.mentions(module, name) and (not is_strict or module in index.search(name, _DEFINITION)):
            return True
        if not index.has_star_import(module):
            return False
        sources = index.search(name, _DEFINITION)
        folder = f"{module.parent}{os.sep}"
        return not is_package or any(str(path).startswith(folder) for path in sources)

    def imported(self, path: Path) -> Module | None:
        """The module that an import names. A side question may not be able to afford it."""
        is_essential = self._is_essential and not (self._solver.is_searching or self._solver.is_glancing)
        if not (is_essential or self._code.was_read(path) or path.name == "__init__.py"):
            solver = self._solver
            allowance = max(self._import_budgets[solver.is_searching], 0 if solver.is_searching else _SMALL_FILE_BYTES)
            if not (self.is_cheap(path) if solver.is_glancing else self._index.fits(path, allowance)):
                solver.mark_cut()
                self.left_unread.update({} if solver.is_glancing else {path: None})
                return None
            self._import_budgets[solver.is_searching] -= 0 if solver.is_glancing else self._index.size(path)
        return self._code.module(path)

    def _related(self, paths: list[Path], at: Node, classes: tuple[Scope, ...]) -> list[Path]:
        own = {at.module.path, *(cls.module.path for cls in classes)}
        own.update(path for cls in classes[:1] for path, _ in self._index.descendants(cls.name, MAX_SUBCLASSES))
        names = [cls.name for cls in classes[:1]]
        return [path for path in paths if path in own or any(self._index.mentions(path, name) for name in names)]

    def _exporting(self, path: Path) -> list[Path]:
        """The module, and those that pass its names on with a star import."""
        if path not in self._exporters:
            found = self._exporters[path] = [path]
            for module in found:
                stem = module.parent.name if module.stem == "__init__" else module.stem
                if len(found) < MAX_FILES:
                    found += [user for user in self._index.star_importers(stem) if user not in found]
        return self._exporters[path]

    def _may_import(self, module: Path, name: str) -> set[Path]:
        """The files that mention the name and may import the module."""
        users = self._index.file_set(name)
        if module.stem != "__init__":
            return {*(users & self._index.file_set(module.stem)), *(users & {module})}
        folder = f"{module.parent}{os.sep}"
        return {*(users & self._index.file_set(module.parent.name)), *(u for u in users if str(u).startswith(folder))}

    def _read(self, paths: list[Path], at: Node, what: str) -> Iterator[Module]:
        """The files that the analysis has already read, and of the others the nearest that it can afford."""
        new = [path for path in paths if not self._code.was_read(path)]
        if new:
            new = _by_nearness(new, at.module.path)
            left_out = set[Path]()
            allowance = min(self._budget, MAX_SEARCH_BYTES)
            for path in new:
                if self._solver.is_glancing:
                    left_out.update(() if self.is_cheap(path) else [path])
                elif not self._index.fits(path, allowance):
                    left_out.add(path)
                else:
                    allowance -= self._index.size(path)
                    self._budget -= self._index.size(path)
            if left_out and self._solver.is_glancing:
                self._solver.mark_cut()
            elif left_out:
                self.cut_short.setdefault(at, f"{what}: read {len(paths) - len(left_out)} of {len(paths)} files")
            paths = [path for path in paths if path not in left_out]
        return iter(list(self._code.each(paths)))


def _by_nearness(paths: list[Path], origin: Path) -> list[Path]:
    folders = list(itertools.accumulate(name + os.sep for name in str(origin).split(os.sep)[:-1]))
    return sorted(paths, key=lambda path: -sum(map(str(path).startswith, folders)))

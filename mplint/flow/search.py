"""Chooses the files in which to look for something. These rules, not the map, limit what is found."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mplint.flow.solver import THOROUGH, Solver
from mplint.ir.codebase import Codebase
from mplint.ir.facts import Module, Node, Scope
from mplint.map.summary import ANY, ATTRIBUTES, OUTLINE, Mark

#: By effort, the other files that one search may look at: their bytes, and the size of the code in them that matches.
MAX_BYTES = (100_000, 300_000, 1_200_000, 1_200_000)
MAX_SIZE = (600, 2_000, 8_000, 8_000)
MAX_SUBCLASSES = 1_000
#: A method is looked for outside its class's users if it seems to be used in no more files than this.
RARE = 6
#: Where there is too much to read, this part of the allowance goes to files with no hazard.
_FEW = 4
_MAX_EXPORTERS = 30
#: Lowering this much code takes as long as working through a frame.
_SIZE_OF_A_FRAME = 20
#: How another module changes a global: `m.name = ...`, `name[key] = ...`, `name.add(...)`, `name.field = ...`.
CHANGED = Mark.STORE, Mark.CHANGE
_USED = Mark.READ, Mark.ATTRIBUTE
_DEFINED = Mark.FUNCTION, Mark.CLASS, Mark.BIND


class _Match(NamedTuple):
    #: Of the code that would be lowered.
    size: int
    #: Whether that makes a lambda or the like.
    has_hazard: bool


class _Candidates:
    """The files that may have a word with some marks, nearest first."""

    def __init__(self, code: Codebase, at: Node, word: str, marks: dict[Path, Sequence[Mark]]) -> None:
        self._code, self._word, self._marks = code, word, marks
        self._home = at.module.path
        self._order = list(marks)
        self._nearest = _by_nearness([path for path in marks if path != self._home], self._home)
        self.bytes = sum(map(code.index.rough_size, self._nearest))
        self._matches: dict[bool, dict[Path, _Match]] = {}

    def matches(self, *, only_hazards: bool) -> dict[Path, _Match]:
        """The ones that do have it."""
        if only_hazards not in self._matches:
            code, paths = self._code, self._nearest
            if only_hazards:
                sizes = {path: code.index.rough_size(path) for path in code.index.containing(paths, "lambda")}
                paths = _within(sizes, MAX_BYTES[THOROUGH] // 4)
            self._matches[only_hazards] = {path: self._match(path) for path in code.map.select(paths, self.pieces)}
        return self._matches[only_hazards]

    def pieces(self, path: Path) -> list[int]:
        return self._code.map.pieces(path, self._word, *self._marks[path])

    def _match(self, path: Path) -> _Match:
        places, pieces = self._code.map, self.pieces(path)
        return _Match(places.size(path, pieces), not set(pieces).isdisjoint(places.pieces(path, ANY, Mark.LOCAL)))

    def in_order(self, first: list[Path], others: list[Path]) -> list[Path]:
        wanted = {self._home, *others}
        return list(dict.fromkeys([*first, *(path for path in self._order if path in wanted)]))


class Search:
    def __init__(self, code: Codebase, solver: Solver) -> None:
        self._code = code
        self._index, self._map = code.index, code.map
        self._solver = solver
        self._candidates: dict[tuple[object, ...], _Candidates] = {}
        self._exporters: dict[Path, list[Path]] = {}
        self._defining: dict[str, frozenset[Path]] = {}
        #: Where a search had to leave files out, and what it was looking for.
        self.cut_short: dict[Node, str] = {}

    def importers(self, binding: Node, marks: Sequence[Mark] = ()) -> Iterator[Module]:
        """The other modules that may use this global; with one of the marks, if any are given."""
        path, name = binding.module.path, binding.text
        if (key := ("importers", path, name, *marks)) not in self._candidates:
            exporters = self._exporting(path) if len(self._index.files(name)) > 1 else []
            near = {user for module in exporters for user in self._may_import(module, name)}
            users = sorted(near - {path}, key=Path.as_posix)
            # Where it has many users, those that only import it, extend it or name it as a type are left out.
            wanted = marks or (_USED if len(users) > RARE else ())
            passing_on = {user: () for user in users if user.name == "__init__.py"}
            others = dict.fromkeys(self._map.likely(users, name, *wanted), wanted)
            self._candidates[key] = _Candidates(self._code, binding, name, {**passing_on, **others, **passing_on})
        return self._read(self._candidates[key], binding, f"uses of `{name}`")

    def members(self, at: Node, name: str, classes: Iterable[Scope], *, stored: bool = False) -> Iterator[Module]:
        """The modules that may use this attribute of an instance of these classes, or store it from outside."""
        classes = tuple(classes)
        if (key := ("members", at.module, name, classes, stored)) not in self._candidates:
            index = self._index
            family = {at.module.path, *(cls.module.path for cls in classes)}
            family.update(path for cls in classes[:1] for path, _ in index.descendants(cls.name, MAX_SUBCLASSES))
            paths = index.storing(name) if stored else index.files(name)
            if len(paths) <= 4 * RARE:
                paths = self._map.likely(paths, name, Mark.ATTRIBUTE)
            if len(paths) > RARE:
                related = [p for p in paths if p in family or any(index.mentions(p, cls.name) for cls in classes[:1])]
                paths = self._map.likely(related, name, Mark.ATTRIBUTE)
            marks = {p: (Mark.STORE,) if stored else ATTRIBUTES if p in family else (Mark.ATTRIBUTE,) for p in paths}
            self._candidates[key] = _Candidates(self._code, at, name, {**marks})
        return self._read(self._candidates[key], at, f"uses of `.{name}`")

    def subclasses(self, cls: Scope, word: str = "", marks: Sequence[Mark] = ()) -> Iterator[tuple[Module, str]]:
        """Classes that seem to descend from this one; with `word`, only in files that have it with one of the marks."""
        names: dict[Path, list[str]] = {}
        family = self._index.descendants(cls.name, MAX_SUBCLASSES)
        if len(family) >= MAX_SUBCLASSES:
            self.cut_short.setdefault(cls.definition, f"subclasses of `{cls.name}`: only {len(family)} were sought")
        for path, name in family:
            names.setdefault(path, []).append(name)
        if (key := ("subclasses", cls, word, *marks)) not in self._candidates:
            paths = dict.fromkeys(self._map.likely(names, word, *marks), marks or (Mark.CLASS,))
            self._candidates[key] = _Candidates(self._code, cls.definition, word, paths)
        for module in self._read(self._candidates[key], cls.definition, f"subclasses of `{cls.name}`"):
            yield from ((module, name) for name in names[module.path])

    def may_provide(self, module: Path, name: str, *, by_star: bool = False) -> bool:
        """Whether importing from this file can give the name, without lowering it."""
        index, is_package = self._index, module.name == "__init__.py"
        # A name that the project defines nowhere can only have been imported from a library.
        is_strict = by_star and index.defines(name)
        sources = self._definers(name) if is_strict else index.file_set(name)
        if index.mentions(module, name) and (is_package or not is_strict):
            return True
        if module in sources and OUTLINE in self._map.pieces(module, name, *_DEFINED):
            return True
        folder = f"{module.parent}{os.sep}"
        if is_package and not any(str(path).startswith(folder) for path in sources):
            return False
        return bool(index.containing([module], "import *", "import*") and self._map.pieces(module, "*", Mark.IMPORT))

    def _definers(self, name: str) -> frozenset[Path]:
        if name not in self._defining:
            signs = (sign.format(name) for sign in ("def {}", "class {}", "{} =", "{}=", "{}:", "as {}"))
            self._defining[name] = frozenset(self._index.containing(self._index.files(name), *signs))
        return self._defining[name]

    def _exporting(self, path: Path) -> list[Path]:
        """The module, and those that pass its names on with a star import."""
        if path not in self._exporters:
            found = self._exporters[path] = [path]
            for module in found:
                stem = module.parent.name if module.stem == "__init__" else module.stem
                if len(found) < _MAX_EXPORTERS:
                    found += [user for user in self._index.star_importers(stem) if user not in found]
        return self._exporters[path]

    def _may_import(self, module: Path, name: str) -> set[Path]:
        """The files that mention the name and may import the module."""
        users = self._index.file_set(name)
        if module.stem != "__init__":
            return {*(users & self._index.file_set(module.stem)), *(users & {module})}
        folder = f"{module.parent}{os.sep}"
        return {*(users & self._index.file_set(module.parent.name)), *(u for u in users if str(u).startswith(folder))}

    def _read(self, candidates: _Candidates, at: Node, what: str) -> Iterator[Module]:
        """All of them; or, if they are too many, the nearest that have a hazard and a few others."""
        solver = self._solver
        is_deep = solver.effort >= THOROUGH - 1
        is_whole = candidates.bytes <= solver.allowance(MAX_BYTES, candidates.bytes)
        matches = candidates.matches(only_hazards=not is_whole) if is_whole or is_deep else {}
        sizes = {path: match.size for path, match in matches.items()}
        most = solver.allowance(MAX_SIZE, sum(sizes.values()))
        hazardous, others = [], list(sizes)
        if not is_whole or sum(sizes.values()) > most:
            hazardous = _within({p: size for p, size in sizes.items() if matches[p].has_hazard and is_deep}, most)
            others = _within(sizes, most // _FEW)
            if is_deep:
                self.cut_short.setdefault(at, f"{what}: only {len({*hazardous, *others})} other files were read")
        for path in (*hazardous, *others):
            solver.charge(path, sizes[path] // _SIZE_OF_A_FRAME)
        return iter(list(self._code.each(candidates.in_order(hazardous, others), candidates.pieces)))


def _within(sizes: dict[Path, int], allowance: int) -> list[Path]:
    found = []
    for path, size in sizes.items():
        if size <= allowance:
            allowance -= size
            found.append(path)
    return found


def _by_nearness(paths: list[Path], origin: Path) -> list[Path]:
    folders = list(itertools.accumulate(name + os.sep for name in str(origin).split(os.sep)[:-1]))
    return sorted(paths, key=lambda path: -sum(map(str(path).startswith, folders)))

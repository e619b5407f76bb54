"""Chooses the files in which to look for something. These rules, not the index, limit what is found."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from mplint.syntax.codebase import Codebase
from mplint.syntax.facts import Module, Node, Scope

#: Files that one search reads: the nearest, when there are more.
MAX_FILES = 30
MAX_SEARCH_BYTES = 600_000
MAX_SUBCLASSES = 400
#: In a project this small, a method is looked for wherever its name appears.
SMALL_PROJECT_BYTES = 700_000
#: In a larger one too, if the name appears in no more files than this.
RARE = 3

_STAR_IMPORT = r"import\s*\*"


class Search:
    def __init__(self, code: Codebase) -> None:
        self._code = code
        self._index = code.index
        self._importers: dict[tuple[Path, str], list[Path]] = {}
        self._members: dict[tuple[object, ...], list[Path]] = {}
        #: Where a search had to leave files out, and what it was looking for.
        self.cut_short: dict[Node, str] = {}

    def importers(self, binding: Node) -> Iterator[Module]:
        """The other modules that may use this global."""
        return self._code.each(self.importer_paths(binding))

    def importer_paths(self, binding: Node) -> list[Path]:
        path, name = binding.module.path, binding.text
        if (path, name) not in self._importers:
            users = [user for user in self._index.files(name) if user != path]
            word = re.escape(name)
            stems = self._exporting_stems(path) if users else []
            users = [user for user in users if any(self._may_import(user, module) for module in stems)]
            users = self._index.matching(users, rf"{word}\b(?<!\w{word})(?<!def {word})(?<!class {word})")
            self._importers[path, name] = self._nearest(users, binding, f"uses of `{name}`")
        return self._importers[path, name]

    def members(self, at: Node, name: str, classes: Iterable[Scope], *, stored: bool = False) -> Iterator[Module]:
        """The modules that may use this attribute of an instance of these classes, or store it from outside."""
        classes = tuple(classes)
        key = at.module, name, classes, stored
        if key not in self._members:
            pattern = r"\.{}(?<!\bself\.{})\s*=[^=]" if stored else r"""{}(?:(?<=\.{})\b|(?<=, ["']{})["'])"""
            paths = self._index.files(name)
            if self._index.total_bytes > SMALL_PROJECT_BYTES and len(paths) > 4 * MAX_FILES:
                paths = self._related(paths, at, classes)
                paths = self._index.matching(paths, pattern.replace("{}", re.escape(name)))
            else:
                paths = self._index.search(name, pattern)
                if self._index.total_bytes > SMALL_PROJECT_BYTES and len(paths) > RARE:
                    paths = self._related(paths, at, classes)
            self._members[key] = self._nearest(paths, at, f"uses of `.{name}`")
        return self._code.each(self._members[key])

    def subclasses(self, cls: Scope, word: str = "", pattern: str = r"{}\b") -> Iterator[tuple[Module, str]]:
        """Classes that seem to descend from this one; with `word`, only in files that match."""
        found = self._index.descendants(cls.name, MAX_SUBCLASSES)
        paths = list(dict.fromkeys(path for path, _ in found))
        if word:
            paths = [path for path in paths if self._index.mentions(path, word)]
            paths = self._index.matching(paths, pattern.replace("{}", re.escape(word)))
        for module in self._code.each(self._nearest(paths, cls.definition, f"subclasses of `{cls.name}`")):
            yield from ((module, name) for path, name in found if path == module.path)

    def may_provide(self, module: Path, name: str) -> bool:
        """Whether a star import from this file can give the name, without reading it."""
        if self._index.mentions(module, name):
            return True
        if not self._index.matching([module], _STAR_IMPORT):
            return False
        return module.name != "__init__.py" or any(p.is_relative_to(module.parent) for p in self._index.files(name))

    def _related(self, paths: list[Path], at: Node, classes: tuple[Scope, ...]) -> list[Path]:
        own = {at.module.path, *(cls.module.path for cls in classes)}
        own.update(path for cls in classes[:1] for path, _ in self._index.descendants(cls.name, MAX_SUBCLASSES))
        names = [cls.name for cls in classes[:1]]
        return [path for path in paths if path in own or any(self._index.mentions(path, name) for name in names)]

    def _exporting_stems(self, path: Path) -> list[Path]:
        """The module, and those that pass its names on with a star import."""
        found = [path]
        for module in found:
            stem = module.parent.name if module.stem == "__init__" else module.stem
            if len(found) < MAX_FILES:
                found += [user for user in self._index.search(stem, rf"{{}}\s+{_STAR_IMPORT}") if user not in found]
        return found

    def _may_import(self, user: Path, module: Path) -> bool:
        if module.stem != "__init__":
            return user == module or self._index.mentions(user, module.stem)
        return self._index.mentions(user, module.parent.name) or user.is_relative_to(module.parent)

    def _nearest(self, paths: list[Path], at: Node, what: str) -> list[Path]:
        if len(paths) <= MAX_FILES and sum(map(self._index.size, paths)) <= MAX_SEARCH_BYTES:
            return paths
        here = str(at.module.path)
        kept: list[Path] = []
        size = 0
        for path in sorted(paths, key=lambda path: -len(os.path.commonprefix([here, str(path)]))):
            size += self._index.size(path)
            if len(kept) >= MAX_FILES or (size > MAX_SEARCH_BYTES and len(kept) >= RARE):
                self.cut_short.setdefault(at, f"{what}: read the nearest {len(kept)} of {len(paths)} files")
                break
            kept.append(path)
        return kept

"""Finds where the project uses something from a library, reading only files that mention it."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mplint.flow.engine import Flow
from mplint.flow.uses import NEAR, calls_of
from mplint.flow.values import Class, External, Gap, Member
from mplint.ir.facts import Module, Node, Op
from mplint.map.summary import Mark
from mplint.models.library import Models

#: The word is called, renamed, extended or passed on; it is not only a type in an annotation.
_IN_USE = Mark.READ, Mark.ATTRIBUTE, Mark.BASE
_SIGNS_OF_USE = ("{}(", "{} (", "{} as ", ".{}", "={}", "= {}", "({}", "else {}", "or {}", "return {}", ", {})")
#: A name as long as `DataLoader` is rarely something else, whatever the file imports.
_DISTINCTIVE = 10


class References:
    def __init__(self, flow: Flow, models: Models) -> None:
        self._flow = flow
        self._models = models
        self._index = flow.code.index
        self._found: dict[tuple[str, bool, bool], list[Node]] = {}

    def files(self, name: str, *, annotations: bool = False, as_base: bool = False) -> list[Path]:
        """The files that may use this dotted name."""
        index, places = self._index, self._flow.code.map
        found: set[Path] = set()
        for spelling in self._spellings(name):
            package, word = spelling.partition(".")[0], spelling.rpartition(".")[2]
            is_own = self._flow.code.modules.is_own_package(package) and name not in self._models.registry.user_names
            if is_own or not (package == "builtins" or index.files(package)):
                continue
            if "*" in word:
                found.update(places.where(package, Mark.MODULE))
                continue
            paths = index.files(word)
            if as_base:
                paths = [*{path: None for path, _ in index.subclasses(word)}, *index.containing(paths, f"{word} as ")]
            paths = [path for path in paths if index.mentions(path, package)]
            if not (annotations or as_base):
                paths = index.containing(paths, *(sign.format(word) for sign in _SIGNS_OF_USE))
            found.update(places.among(places.among(paths, word, *(() if annotations else _IN_USE)), package))
            if len(word) >= _DISTINCTIVE and not as_base:
                found.update(places.where(word, Mark.CALL, Mark.METHOD_CALL))
            elif package == "multiprocessing":  # on a context, which may come from anywhere
                found.update(places.where(word, Mark.METHOD_CALL))
        return sorted(found)

    def to(self, name: str, *, annotations: bool = False, as_base: bool = False) -> list[Node]:
        """The imports and attributes that give it."""
        key = name, annotations, as_base
        if key not in self._found:
            words = {spelling.rpartition(".")[2] for spelling in self._spellings(name)}
            modules = self._flow.code.each(self.files(name, annotations=annotations, as_base=as_base))
            nodes = (node for module in modules for word in sorted(words) for node in _spelled(module, word))
            with self._flow.solver.thorough():
                self._found[key] = [node for node in nodes if self._gives(node, name)]
        return self._found[key]

    def users(self, name: str, *, annotations: bool = False) -> Iterator[tuple[Node, Node]]:
        for reference in self.to(name, annotations=annotations):
            yield from self._flow.uses.of(reference, NEAR)

    def calls(self, names: Iterable[str]) -> list[Node]:
        """The calls that may be of any of these."""
        users = (pair for name in sorted(names) for pair in self.users(name))
        return list({user: None for holder, user in users if user.op is Op.CALL and user.callee is holder})

    def methods(self, word: str, marks: Sequence[Mark], method: str) -> Iterator[Node]:
        """Calls of a method of this name, in files that have the word with one of the marks."""
        places = self._flow.code.map
        paths = places.likely(self._index.files(word), method, Mark.METHOD_CALL)
        for module in self._flow.code.each(places.among(places.among(paths, word, *marks), method, Mark.METHOD_CALL)):
            yield from (call for read in module.named(method, Op.ATTR) for call in calls_of(read))

    def subclasses(self, name: str) -> list[Class]:
        """The project's classes that extend it, at any depth."""
        flow = self._flow
        found: dict[Class, None] = {}
        for reference in self.to(name, as_base=True):
            for _, user in flow.uses.of(reference, 0):
                if user.op is Op.CLASS and user.body is not None:
                    found[Class(user.body, None)] = None
        for cls in list(found):
            found.update(flow.classes.descendants(cls.scope))
        return list(found)

    def _spellings(self, name: str) -> list[str]:
        found = [name]
        for alias, target in self._models.registry.aliases.items():
            if target == name:
                found.append(alias)
            elif (
                target.endswith("*") and name.startswith(target[:-1]) and name.partition(".")[0] not in alias.split(".")
            ):
                found.append(alias[:-1] + name[len(target) - 1 :])
        return found

    def _gives(self, node: Node, name: str) -> bool:
        for value in self._flow.values(node):
            if isinstance(value, External) and fnmatch.fnmatchcase(value.name, name):
                return True
            if isinstance(value, Member) and self._models.named(value) == name:
                return True
            if isinstance(value, Gap) and name == "multiprocessing.Process":
                return any(call.keyword("target") for call in calls_of(node))
        return False


def _spelled(module: Module, word: str) -> Iterator[Node]:
    if "*" in word:
        nodes = (node for scope in module.top.walk() for op in (Op.IMPORT, Op.ATTR) for node in scope.nodes(op))
        yield from (node for node in nodes if fnmatch.fnmatchcase(str(node.value or node.text), word))
        return
    yield from module.named(word, Op.IMPORT)
    yield from module.named(word, Op.ATTR)
    if word not in module.top.names:
        yield from (read for read in module.named(word, Op.NAME) if not read.parts)

"""Finds where the project uses something from a library, reading only files that mention it."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Iterator
from pathlib import Path

from mplint.flow.engine import Flow
from mplint.flow.uses import NEAR, calls_of
from mplint.flow.values import Class, External, Gap, Member
from mplint.models.library import Models
from mplint.syntax.facts import Module, Node, Op

#: The word is called, renamed, extended or assigned; it is not only a type in an annotation.
_IN_USE = r"{}(?:\s*\(| +as\b)|(?:[=(]|else|or|return) *[\w.]*?\b{}\b|, *\w[\w.]*\.{}\b|class .*\b{}\b"
_ANYWHERE = r"{}\b"
#: A name as long as `DataLoader` is rarely something else, whatever the file imports.
_DISTINCTIVE = 10


class References:
    def __init__(self, flow: Flow, models: Models) -> None:
        self._flow = flow
        self._models = models
        self._index = flow.code.index
        self._found: dict[tuple[str, str], list[Node]] = {}

    def files(self, name: str, *, annotations: bool = False, pattern: str = "") -> list[Path]:
        """The files that may use this dotted name."""
        index = self._index
        found: dict[Path, None] = {}
        for spelling in self._spellings(name):
            package, word = spelling.partition(".")[0], spelling.rpartition(".")[2]
            is_own = self._flow.code.modules.is_own_package(package) and name not in self._models.registry.user_names
            if is_own or not (package == "builtins" or index.files(package)):
                continue
            if "*" in word:
                found.update(dict.fromkeys(index.search(package)))
                continue
            paths = [path for path in index.files(word) if index.mentions(path, package)]
            used = pattern or (_ANYWHERE if annotations else _IN_USE)
            paths = index.matching(paths, used, word)
            found.update(dict.fromkeys(index.matching(paths, package)))
            if len(word) >= _DISTINCTIVE and not pattern:
                found.update(dict.fromkeys(index.search(word, r"{}\(")))
            elif package == "multiprocessing":  # on a context, which may come from anywhere
                found.update(dict.fromkeys(index.search(word, r"\.{}\(")))
        return sorted(found)

    def to(self, name: str, *, annotations: bool = False, pattern: str = "") -> list[Node]:
        """The imports and attributes that give it."""
        if (name, pattern) not in self._found:
            words = {spelling.rpartition(".")[2] for spelling in self._spellings(name)}
            modules = self._flow.code.each(self.files(name, annotations=annotations, pattern=pattern))
            nodes = (node for module in modules for word in sorted(words) for node in _spelled(module, word))
            self._found[name, pattern] = [node for node in nodes if self._gives(node, name)]
        return self._found[name, pattern]

    def users(self, name: str, *, annotations: bool = False) -> Iterator[tuple[Node, Node]]:
        for reference in self.to(name, annotations=annotations):
            yield from self._flow.uses.of(reference, NEAR)

    def calls(self, names: Iterable[str]) -> list[Node]:
        """The calls that may be of any of these."""
        users = (pair for name in sorted(names) for pair in self.users(name))
        return list({user: None for holder, user in users if user.op is Op.CALL and user.callee is holder})

    def methods(self, word: str, pattern: str, method: str) -> Iterator[Node]:
        """Calls of a method of this name, in files that match the pattern around the word."""
        paths = [path for path in self._index.search(word, pattern) if self._index.mentions(path, method)]
        for module in self._flow.code.each(self._index.matching(paths, rf"\.{method}\s*\(")):
            yield from (call for read in module.named(method, Op.ATTR) for call in calls_of(read))

    def subclasses(self, name: str) -> list[Class]:
        """The project's classes that extend it, at any depth."""
        flow = self._flow
        found: dict[Class, None] = {}
        for reference in self.to(name, pattern=r"class\s+\w+\s*\([^:]*\b{}\b|{} +as\b|^\w+ = [\w.]*\b{}(?:\[|\s*$)"):
            for _, user in flow.uses.of(reference, 0):
                if user.op is Op.CLASS and user.body is not None:
                    found[Class(user.body, None)] = None
        for cls in list(found):
            found.update(flow.classes.descendants(cls.scope, "", ""))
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

"""Which files mention a word. Searching bytes is a hundred times cheaper than parsing them."""

from __future__ import annotations

import functools
import itertools
import re
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path

from mplint.workspace.footprint import Footprint, Question

_SEPARATORS = bytes(byte if chr(byte).isalnum() or byte == ord("_") or byte > 127 else ord(" ") for byte in range(256))
# These patterns only pick files, for questions that every file of a project has to answer. What they find is confirmed.
_CLASS = re.compile(rb"class\s+([\w\x80-\xff]+)\s*(?:\[[^\]]*\]\s*)?\(((?:[^()]|\([^()]*\))*)\)\s*:")
_CLASS_ALIAS = re.compile(rb"\n(\w+) = (?:\w+\.)*(\w+)(?=[\[\r\n])")
_OUTSIDE_STORE = re.compile(rb"""\.(?<!\bself\.)([\w\x80-\xff]+)(?=(?:,[\w., ]*)? *(?::[^=\n]*)?=[^=])""")
_SET_BY_NAME = re.compile(rb"""setattr(?:__)?\([^,]*,\s*['"](\w+)""")
_DEFINITIONS = (re.compile(rb"def +([\w\x80-\xff]+)"), re.compile(rb"class +([\w\x80-\xff]+)"))
_STAR_IMPORT = re.compile(rb"import\s*\*")
#: So many words are sought one by one, before it pays to list all the words of every file.
_FEW_WORDS = 3


class WordIndex:
    """Whatever it tells about a file goes into the footprint, and `ask_again` must know how to repeat it."""

    def __init__(self, contents: dict[Path, bytes], footprint: Footprint | None = None) -> None:
        self._data = contents
        self.footprint = footprint or Footprint()
        self._scanned: dict[bytes, list[Path]] = {}
        self._has_texts: dict[tuple[str, ...], dict[Path, bool]] = {}
        self._sets: dict[str, frozenset[Path]] = {}
        self._stores: dict[Path, frozenset[bytes]] = {}
        self._storing: dict[str, list[Path]] = {}
        self._classes: dict[Path, list[tuple[str, frozenset[bytes]]]] = {}
        self._class_aliases: dict[Path, list[tuple[bytes, bytes]]] = {}
        self._descendants: dict[str, dict[tuple[Path, str], None]] = {}

    def ask_again(self, question: Question) -> None:
        """Put a question from a footprint to all the files."""
        kind, word, pattern = question
        if kind == "bytes":
            search = re.compile(pattern.encode(errors="replace")).search
            self.footprint.of_all(question, [path for path, data in self._data.items() if search(data)])
        elif kind == "texts":
            self.containing(self._data, *pattern.split("\0"))
        elif kind == "size":
            for path in self._data:
                self.footprint.of_some(question, [path], [path] if pattern == str(self.rough_size(path)) else [])
        elif kind != "subclass names":  # those follow from `subclasses`
            asks = {"word": self.files, "defines": self.defines, "star": self.star_importers, "base": self.subclasses}
            {**asks, "stores": self.storing}[kind](word)

    def rough_size(self, path: Path) -> int:
        """A power of two, so that few edits change it."""
        size = 1 << max(len(self._data[path]).bit_length(), 10)
        self.footprint.of_some(("size", "", str(size)), [path], [path])
        return size

    def files(self, word: str) -> list[Path]:
        encoded = word.encode(errors="replace")
        if encoded not in self._scanned and len(self._scanned) < _FEW_WORDS:
            self._scanned[encoded] = [path for path, data in self._data.items() if _has_word(data, encoded)]
        found = self._scanned[encoded] if encoded in self._scanned else self._files.get(encoded, [])
        self.footprint.of_all(("word", word, ""), found)
        return found

    @functools.cached_property
    def _files(self) -> dict[bytes, list[Path]]:
        files: defaultdict[bytes, list[Path]] = defaultdict(list)
        for path, data in self._data.items():
            lists = map(files.__getitem__, set(_words(data)))
            deque(map(list.append, lists, itertools.repeat(path)), maxlen=0)  # the loop, run in C
        return files

    def file_set(self, word: str) -> frozenset[Path]:
        if word not in self._sets:
            self._sets[word] = frozenset(self.files(word))
        return self._sets[word]

    def mentions(self, path: Path, word: str) -> bool:
        return path in self.file_set(word)

    def containing(self, paths: Iterable[Path], *texts: str) -> list[Path]:
        """Those of the files that have one of these texts."""
        asked, answers = list(paths), self._has_texts.setdefault(texts, {})
        if new := [path for path in asked if path not in answers]:
            wanted = [text.encode(errors="replace") for text in texts]
            answers.update((path, any(map(self._data[path].__contains__, wanted))) for path in new)
            self.footprint.of_some(("texts", "", "\0".join(texts)), new, [path for path in new if answers[path]])
        return [path for path in asked if answers[path]]

    def defines(self, name: str) -> bool:
        """Whether any file seems to have a function or class of this name."""
        found = self._definitions.get(name.encode(errors="replace"), [])
        self.footprint.of_all(("defines", name, ""), found)
        return bool(found)

    @functools.cached_property
    def _definitions(self) -> dict[bytes, list[Path]]:
        found: dict[bytes, list[Path]] = {}
        for path, data in self._data.items():
            for name in {name for pattern in _DEFINITIONS for name in pattern.findall(data)}:
                found.setdefault(name, []).append(path)
        return found

    def storing(self, name: str) -> list[Path]:
        """The files that seem to set an attribute of this name on something other than `self`."""
        if name not in self._storing:
            word = name.encode(errors="replace")
            self._storing[name] = [path for path in self.files(name) if word in self._stored_in(path)]
            self.footprint.of_all(("stores", name, ""), self._storing[name])
        return self._storing[name]

    def _stored_in(self, path: Path) -> frozenset[bytes]:
        if path not in self._stores:
            data = self._data[path]
            self._stores[path] = frozenset(_OUTSIDE_STORE.findall(data) + _SET_BY_NAME.findall(data))
        return self._stores[path]

    def star_importers(self, stem: str) -> list[Path]:
        """The files that seem to import everything from a module of this name."""
        found = self._star_imports.get(stem.encode(errors="replace"), [])
        self.footprint.of_all(("star", stem, ""), found)
        return found

    @functools.cached_property
    def _star_imports(self) -> dict[bytes, list[Path]]:
        found: dict[bytes, list[Path]] = {}
        for path, data in self._data.items():
            before = (data[max(star.start() - 200, 0) : star.start()] for star in _STAR_IMPORT.finditer(data))
            for stem in {word for text in before for word in _words(text)[-1:]}:
                found.setdefault(stem, []).append(path)
        return found

    def subclasses(self, name: str) -> list[tuple[Path, str]]:
        """The file and name of each class that seems to have a base of this name."""
        found = []
        for path in self.files(name):
            if path not in self._classes:
                listed = _CLASS.findall(self._data[path])
                self._classes[path] = [(c.decode(errors="replace"), frozenset(_words(b))) for c, b in listed]
            if self._classes[path]:
                word = name.encode(errors="replace")
                after = self._data[path].split(word + b" as ")[1:]
                spellings = {word, *(alias for text in after for alias in _words(text[:200])[:1])}
                spellings.update(alias for alias, target in self._aliases(path) if target in spellings)
                if names := [subclass for subclass, bases in self._classes[path] if bases & spellings]:
                    found += [(path, subclass) for subclass in names]
                    self.footprint.of_some(("subclass names", name, " ".join(names)), [path], [path])
        self.footprint.of_all(("base", name, ""), ())
        return found

    def _aliases(self, path: Path) -> list[tuple[bytes, bytes]]:
        if path not in self._class_aliases:
            self._class_aliases[path] = _CLASS_ALIAS.findall(self._data[path])
        return self._class_aliases[path]

    def descendants(self, name: str, most: int) -> list[tuple[Path, str]]:
        """The same at any depth, nearest first. The search stops once it has `most` classes."""
        if name not in self._descendants:
            found = self._descendants[name] = {}
            names = [name]
            for base in names:
                for path, subclass in self.subclasses(base) if len(found) < most else ():
                    found[path, subclass] = None
                    names += [] if subclass in names else [subclass]
        return list(self._descendants[name])


def _words(data: bytes) -> list[bytes]:
    return data.translate(_SEPARATORS).split()


def _has_word(data: bytes, word: bytes) -> bool:
    at = data.find(word) if word else -1
    while at >= 0 and data[max(at - 1, 0) : at + len(word) + 1].translate(_SEPARATORS).strip() != word:
        at = data.find(word, at + 1)
    return at >= 0

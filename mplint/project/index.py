"""Which files mention a word. Searching bytes is a hundred times cheaper than parsing them."""

from __future__ import annotations

import functools
import itertools
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from pathlib import Path

from mplint.project.tree import Project

_SEPARATORS = bytes(byte if chr(byte).isalnum() or byte == ord("_") or byte > 127 else ord(" ") for byte in range(256))
# Short strings are matched so that a `#` or a quote inside one starts nothing; they are kept.
_PROSE = re.compile(
    rb"""\#[^\r\n]*|\"\"\"(?:[^"\\]++|\\.|"(?!""))*+\"\"\"|'''(?:[^'\\]++|\\.|'(?!''))*+'''"""
    rb"""|("(?:[^"\\\r\n]++|\\.)*+"|'(?:[^'\\\r\n]++|\\.)*+')""",
    re.DOTALL,
)
_CLASS = re.compile(rb"class\s+([\w\x80-\xff]+)\s*(?:\[[^\]]*\]\s*)?\(((?:[^()]|\([^()]*\))*)\)\s*:")
_DEFINITIONS = (re.compile(rb"def +([\w\x80-\xff]+)"), re.compile(rb"class +([\w\x80-\xff]+)"))
_WORD = re.compile(rb"[\w\x80-\xff]+")
_OUTSIDE_STORE = r"""{}(?:(?<=\.{})(?<!\bself\.{})[\w., ]*[:=](?!=)|(?<=, ['"]{})['"],)"""
_STAND_IN = "ZQ_JX"
#: Past this many files, a search does not pay to tell code from comments.
_MOST_FILES_TO_STRIP = 150


class WordIndex:
    def __init__(self, project: Project) -> None:
        self._data = {path: project.data(path) for path in project.code_files}
        self.total_bytes = sum(map(len, self._data.values()))
        files: defaultdict[bytes, list[Path]] = defaultdict(list)
        for path, data in self._data.items():
            lists = map(files.__getitem__, set(data.translate(_SEPARATORS).split()))
            deque(map(list.append, lists, itertools.repeat(path)), maxlen=0)  # the loop, run in C
        self._files = files
        self._outside_stores: dict[str, bool] = {}
        self._sets: dict[str, frozenset[Path]] = {}
        self._code: dict[Path, bytes] = {}
        self._searches: dict[tuple[str, str], list[Path]] = {}
        self._classes: dict[Path, list[tuple[str, frozenset[bytes]]]] = {}
        self._descendants: dict[str, dict[tuple[Path, str], None]] = {}

    def size(self, path: Path) -> int:
        return len(self._data[path])

    def files(self, word: str) -> list[Path]:
        return self._files.get(word.encode(errors="replace"), [])

    def mentions(self, path: Path, word: str) -> bool:
        if word not in self._sets:
            self._sets[word] = frozenset(self.files(word))
        return path in self._sets[word]

    def defines(self, name: str) -> bool:
        """Whether any file has a function or class of this name."""
        return name.encode(errors="replace") in self._definitions

    @functools.cached_property
    def _definitions(self) -> set[bytes]:
        return {name for data in self._data.values() for pattern in _DEFINITIONS for name in pattern.findall(data)}

    def has_outside_store(self, name: str) -> bool:
        """Whether any file may set an attribute of this name on something other than `self`."""
        if name not in self._outside_stores:
            paths = self.files(name)
            is_common = len(paths) > _MOST_FILES_TO_STRIP
            self._outside_stores[name] = is_common or any(
                map(_matcher(_OUTSIDE_STORE, name), map(self._data.__getitem__, paths))
            )
        return self._outside_stores[name]

    def code(self, path: Path) -> bytes:
        """The file without its comments and docstrings."""
        if path not in self._code:
            self._code[path] = b"".join(filter(None, _PROSE.split(self._data[path])))
        return self._code[path]

    def matching(self, paths: Iterable[Path], pattern: str, word: str = "") -> list[Path]:
        """Those of the files whose code matches `pattern`, with `word` in place of each `{}`."""
        search = _matcher(pattern, word)
        found = [path for path in paths if search(self._data[path])]
        return found if len(found) > _MOST_FILES_TO_STRIP else [path for path in found if search(self.code(path))]

    def search(self, word: str, pattern: str = r"{}\b") -> list[Path]:
        """The same, of all the files that mention the word."""
        key = word, pattern
        if key not in self._searches:
            paths = self.files(word)
            self._searches[key] = self.matching(paths, pattern, word)
        return self._searches[key]

    def subclasses(self, name: str) -> list[tuple[Path, str]]:
        """The file and name of each class that seems to have a base of this name."""
        found = []
        for path in self.files(name):
            if path not in self._classes:
                listed = _CLASS.findall(self._data[path])
                self._classes[path] = [(c.decode(errors="replace"), frozenset(_WORD.findall(b))) for c, b in listed]
            if self._classes[path]:
                word = name.encode(errors="replace")
                spellings = {word, *re.findall(re.escape(word) + rb" +as +(\w+)", self._data[path])}
                found += [(path, subclass) for subclass, bases in self._classes[path] if bases & spellings]
        return found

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


@functools.lru_cache(maxsize=4096)
def _compiled(pattern: str, word: str) -> Callable[[bytes], object]:
    return re.compile(pattern.replace("{}", re.escape(word)).encode(errors="replace"), re.MULTILINE).search


def _matcher(pattern: str, word: str) -> Callable[[bytes], object]:
    """Putting a stand-in for the word into the text is far cheaper than compiling the pattern for each word."""
    if word in pattern:
        return _compiled(pattern, word)
    search, old, new = _compiled(pattern, _STAND_IN), word.encode(errors="replace"), _STAND_IN.encode()
    return lambda data: search(data.replace(old, new))

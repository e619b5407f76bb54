"""Which files mention a word. Searching bytes is a hundred times cheaper than parsing them."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path

from mplint.workspace.footprint import Footprint, Question

_SEPARATORS = bytes(byte if chr(byte).isalnum() or byte == ord("_") or byte > 127 else ord(" ") for byte in range(256))
# Short strings are matched so that a `#` or a quote inside one starts nothing; they are kept.
_PROSE = re.compile(
    rb"""\#[^\r\n]*|\"\"\"(?:[^"\\]++|\\.|"(?!""))*+\"\"\"|'''(?:[^'\\]++|\\.|'(?!''))*+'''"""
    rb"""|("(?:[^"\\\r\n]++|\\.)*+"|'(?:[^'\\\r\n]++|\\.)*+')""",
    re.DOTALL,
)
_CLASS = re.compile(rb"class\s+([\w\x80-\xff]+)\s*(?:\[[^\]]*\]\s*)?\(((?:[^()]|\([^()]*\))*)\)\s*:")
_CLASS_ALIAS = re.compile(rb"\n(\w+) = (?:\w+\.)*(\w+)(?=[\[\r\n])")
_DEFINITIONS = (re.compile(rb"def +([\w\x80-\xff]+)"), re.compile(rb"class +([\w\x80-\xff]+)"))
_WORD = re.compile(rb"[\w\x80-\xff]+")
_OUTSIDE_STORE = r"""{}(?:(?<=\.{})(?<!\bself\.{})[\w., ]*[:=](?!=)|(?<=, ['"]{})['"],)"""
_STAR_IMPORT = re.compile(rb"import\s*\*")
_STAND_IN = "ZQ_JX"
#: How far from its word a pattern may reach, at least.
_CONTEXT_BYTES = 160
#: Past this many files, a search does not pay to tell code from comments.
_MOST_FILES_TO_STRIP = 150
#: So many words are sought one by one, before it pays to list all the words of every file.
_FEW_WORDS = 3


class WordIndex:
    """Whatever it tells about a file goes into the footprint, and `ask_again` must know how to repeat it."""

    def __init__(self, contents: dict[Path, bytes], footprint: Footprint | None = None) -> None:
        self._data = contents
        self.footprint = footprint or Footprint()
        self.footprint.sizes = {path: len(data) for path, data in contents.items()}
        self.total_bytes = rough_size(sum(map(len, contents.values())))
        self._scanned: dict[bytes, list[Path]] = {}
        self._outside_stores: dict[str, bool] = {}
        self._sets: dict[str, frozenset[Path]] = {}
        self._code: dict[Path, bytes] = {}
        self._searches: dict[tuple[str, str], list[Path]] = {}
        self._classes: dict[Path, list[tuple[str, frozenset[bytes]]]] = {}
        self._class_aliases: dict[Path, list[tuple[bytes, bytes]]] = {}
        self._descendants: dict[str, dict[tuple[Path, str], None]] = {}

    def ask_again(self, question: Question) -> None:
        """Put a question from a footprint to all the files."""
        kind, word, pattern = question
        if kind == "bytes":
            search = re.compile(pattern.encode(errors="replace")).search
            self.footprint.of_all(question, [path for path, data in self._data.items() if search(data)])
        elif kind == "fits":
            for path in self._data:
                self.fits(path, int(pattern))
        elif kind in ("match", "match in code"):
            self._hits(self._data, pattern, word, in_code=kind != "match")
        elif kind != "subclass names":  # those follow from `subclasses`
            {"word": self.files, "defines": self.defines, "star": self.star_importers, "base": self.subclasses}[kind](
                word
            )

    def fits(self, path: Path, most_bytes: float) -> bool:
        """Unlike `size`, this leaves most edits of the file harmless."""
        fits = len(self._data[path]) <= most_bytes
        self.footprint.of_some(("fits", "", str(math.floor(most_bytes))), [path], [path] if fits else [])
        return fits

    def size(self, path: Path) -> int:
        self.footprint.opened.add(path)
        return len(self._data[path])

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
            lists = map(files.__getitem__, set(data.translate(_SEPARATORS).split()))
            deque(map(list.append, lists, itertools.repeat(path)), maxlen=0)  # the loop, run in C
        return files

    def file_set(self, word: str) -> frozenset[Path]:
        if word not in self._sets:
            self._sets[word] = frozenset(self.files(word))
        return self._sets[word]

    def mentions(self, path: Path, word: str) -> bool:
        return path in self.file_set(word)

    def defines(self, name: str) -> bool:
        """Whether any file has a function or class of this name."""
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

    def has_outside_store(self, name: str) -> bool:
        """Whether any file may set an attribute of this name on something other than `self`."""
        if name not in self._outside_stores:
            paths = self.files(name)
            is_common = len(paths) > _MOST_FILES_TO_STRIP
            self._outside_stores[name] = is_common or any(self._hits([path], _OUTSIDE_STORE, name) for path in paths)
        return self._outside_stores[name]

    def star_importers(self, stem: str) -> list[Path]:
        """The files that seem to import everything from a module of this name."""
        found = self._star_imports.get(stem.encode(errors="replace"), [])
        self.footprint.of_all(("star", stem, ""), found)
        return found

    def has_star_import(self, path: Path) -> bool:
        return bool(self._hits([path], _STAR_IMPORT.pattern.decode(), ""))

    @functools.cached_property
    def _star_imports(self) -> dict[bytes, list[Path]]:
        found: dict[bytes, list[Path]] = {}
        for path, data in self._data.items():
            before = (data[max(star.start() - 200, 0) : star.start()] for star in _STAR_IMPORT.finditer(data))
            for stem in {word for text in before for word in text.translate(_SEPARATORS).split()[-1:]}:
                found.setdefault(stem, []).append(path)
        return found

    def code(self, path: Path) -> bytes:
        """The file without its comments and docstrings."""
        self.footprint.opened.add(path)
        return self._stripped(path)

    def _stripped(self, path: Path) -> bytes:
        if path not in self._code:
            self._code[path] = b"".join(filter(None, _PROSE.split(self._data[path])))
        return self._code[path]

    def matching(self, paths: Iterable[Path], pattern: str, word: str = "") -> list[Path]:
        """Those of the files whose code matches `pattern`, with `word` in place of each `{}`."""
        found = self._hits(paths, pattern, word)
        return found if len(found) > _MOST_FILES_TO_STRIP else self._hits(found, pattern, word, in_code=True)

    def _hits(self, paths: Iterable[Path], pattern: str, word: str, *, in_code: bool = False) -> list[Path]:
        find, asked, found = _Finder(pattern, word), list(paths), []
        for path in asked:
            at = find(data := self._data[path])
            if at >= 0 and (not in_code or _seems_code(data, at) or find(self._stripped(path)) >= 0):
                found.append(path)
        if asked:
            self.footprint.of_some(("match in code" if in_code else "match", word, pattern), asked, found)
        return found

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
                after = self._data[path].split(word + b" as ")[1:]
                spellings = {word, *(alias for text in after for alias in _WORD.findall(text[:200])[:1])}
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


def _has_word(data: bytes, word: bytes) -> bool:
    at = data.find(word) if word else -1
    while at >= 0 and data[max(at - 1, 0) : at + len(word) + 1].translate(_SEPARATORS).strip() != word:
        at = data.find(word, at + 1)
    return at >= 0


def rough_size(size: int) -> int:
    """Rounded down to 16 KiB or six binary digits, so that few edits move the budgets that follow from it."""
    dropped = max(size.bit_length() - 6, 14)
    return size >> dropped << dropped


@functools.lru_cache(maxsize=4096)
def _compiled(pattern: str, word: str) -> re.Pattern[bytes]:
    return re.compile(pattern.replace("{}", re.escape(word)).encode(errors="replace"), re.MULTILINE)


class _Finder:
    """Gives about where the pattern first matches, or -1.

    Only the lines around the word are searched, with a stand-in for it: compiling the pattern for each word costs more.
    """

    def __init__(self, pattern: str, word: str) -> None:
        self._word = word.encode(errors="replace") if "{}" in pattern else b""
        self._stand_in = (word if word in pattern else _STAND_IN).encode(errors="replace")
        self._search = _compiled(pattern, self._stand_in.decode()).search

    def __call__(self, data: bytes) -> int:
        word = self._word
        if not word:
            return found.start() if (found := self._search(data)) else -1
        at = data.find(word)
        while at >= 0:
            start = data.rfind(b"\n", 0, max(at - _CONTEXT_BYTES, 0)) + 1
            covered = data.find(b"\n", at) + 1 or len(data)
            end = data.find(b"\n", covered + _CONTEXT_BYTES) + 1 or len(data)
            window = data[start:end].replace(word, self._stand_in)
            if found := self._search(window):
                return start + len(window[: found.start()].replace(self._stand_in, word))
            at = data.find(word, covered)
        return -1


def _seems_code(data: bytes, at: int) -> bool:
    """A quick test that the place is in no comment or docstring."""
    is_in_docstring = data.count(b'"""', 0, at) % 2 or data.count(b"'''", 0, at) % 2
    return not is_in_docstring and data.find(b"#", data.rfind(b"\n", 0, at) + 1, at) < 0

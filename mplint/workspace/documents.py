"""Reads YAML, JSON and TOML into one tree that remembers where each value is written.

Nothing is constructed from a tag and no alias is copied, so a file can neither run code nor fill the memory.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from mplint.base.reading import MAX_DEPTH, TOO_DEEP, parse_toml
from mplint.workspace.source import Source, SourceError

#: How many values a YAML file may stand for, once its aliases are expanded.
MAX_EXPANDED_VALUES = 1_000_000

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {"true": True, "false": False, "yes": True, "no": False, "null": None, "~": None, "": None}
# Comments and trailing commas are common in JSON that people write.
_JSON_TOKEN = r'(?P<skip>//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|[\s,:]+)|"(?:[^"\\\n]|\\.)*+"?|[][{}]|[^][{}\s,:"]+'
_TOML_TOKEN = (
    r"""\#[^\n]*|'''(?s:.*?)'''|\"\"\"(?s:\\.|.)*?\"\"\"|'[^'\n]*'|"(?:[^"\\\n]|\\.)*+\""""
    r"|=[ \t]*(?P<number>\+?\d[\d_]*)(?=[ \t]*(?:[,}\#\n]|\Z))"
)


@dataclass(eq=False)
class Node:
    """A scalar, a mapping (`entries`) or a sequence (`items`), and its offsets in the text."""

    value: Scalar = None
    entries: dict[str, Node] | None = None
    items: list[Node] | None = None
    start: int = 0
    end: int = 0
    size: int = 1

    @property
    def is_scalar(self) -> bool:
        return self.entries is None and self.items is None


def read_documents(source: Source) -> list[Node]:
    """The documents of a config file. Raises `SourceError`."""
    read = {".json": _read_json, ".toml": _read_toml}.get(source.path.suffix.lower(), _read_yaml)
    return read(source)


def mappings(document: Node) -> Iterator[tuple[tuple[str, ...], Node]]:
    """Each mapping of a document once, with the keys that lead to it."""
    seen = set()
    pending: list[tuple[tuple[str, ...], Node]] = [((), document)]
    while pending:
        keys, node = pending.pop()
        if node.is_scalar or node in seen:
            continue
        seen.add(node)
        if node.entries is not None:
            yield keys, node
            pending += (((*keys, key), child) for key, child in reversed(node.entries.items()))
        pending += ((keys, child) for child in reversed(node.items or ()))


@dataclass
class _Builder:
    source: Source
    documents: list[Node] = field(default_factory=list)
    #: The collections not yet closed: each with its children so far.
    open: list[tuple[Node, list[Node]]] = field(default_factory=list)
    size: int = 0

    def add(self, node: Node) -> Node:
        self.size += node.size
        if self.size > MAX_EXPANDED_VALUES:
            raise self.error(f"its aliases expand to more than the limit of {MAX_EXPANDED_VALUES:,} values", node.start)
        (self.open[-1][1] if self.open else self.documents).append(node)
        return node

    def begin(self, start: int, *, is_mapping: bool) -> None:
        if len(self.open) >= MAX_DEPTH:
            raise self.error(TOO_DEEP, start)
        node = self.add(Node(entries={}, start=start) if is_mapping else Node(items=[], start=start))
        self.open.append((node, []))

    def finish(self) -> Node:
        node, children = self.open.pop()
        node.size += sum(child.size for child in children)
        if node.entries is None:
            node.items = children
            return node
        for key, value in zip(children[::2], children[1::2], strict=False):
            if key.value == "<<":
                for base in value.items or [value]:
                    for name, inherited in (base.entries or {}).items():
                        node.entries.setdefault(name, inherited)
            else:
                node.entries[str(key.value)] = value
        return node

    def error(self, cause: str, offset: int) -> SourceError:
        start = self.source.span_of(offset, offset).start
        return SourceError(self.source.path, cause, start.row, start.column)


def _plain(text: str) -> Scalar:
    if re.fullmatch(r"[-+]?[0-9][0-9_]{0,17}", text):
        return int(text.replace("_", ""))
    if re.fullmatch(r"[-+]?[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?", text):
        return float(text)
    return _WORDS.get(text.lower(), text)


def _read_yaml(source: Source) -> list[Node]:
    import yaml

    # YAML ends lines at characters where editors do not, and refuses control characters even in comments.
    text = re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", " ", source.text)
    builder = _Builder(source)
    anchors: dict[str | None, Node] = {}
    open_anchors: list[str | None] = []
    try:
        event: Any
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            end = source.offset(event.end_mark.line + 1, event.end_mark.column)
            if isinstance(event, yaml.ScalarEvent):
                is_plain = not event.style and event.tag in (None, "tag:yaml.org,2002:int")
                start = max(end - len(event.value) - (2 if event.style else 0), 0)
                node = Node(_plain(event.value) if is_plain else event.value, start=start, end=end)
                anchors[event.anchor] = builder.add(node)
            elif isinstance(event, yaml.AliasEvent):
                builder.add(anchors.get(event.anchor) or Node(start=end, end=end))
            elif isinstance(event, yaml.CollectionStartEvent):
                builder.begin(end, is_mapping=isinstance(event, yaml.MappingStartEvent))
                open_anchors.append(event.anchor)
            elif isinstance(event, yaml.CollectionEndEvent):
                # Known only once closed, so that the tree can hold no cycle.
                anchors[open_anchors.pop()] = builder.finish()
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = (mark.line + 1, mark.column + 1) if mark else (1, 1)
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        raise SourceError(source.path, f"not valid YAML: {problem}", *place) from None
    return builder.documents


def _read_json(source: Source) -> list[Node]:
    builder = _Builder(source)
    for token in re.finditer(_JSON_TOKEN, source.text):
        if token["skip"]:
            continue
        if token[0] in ("{", "["):
            builder.begin(token.start(), is_mapping=token[0] == "{")
        elif token[0] in ("}", "]") and builder.open:
            builder.finish()
        else:
            try:
                builder.add(Node(json.loads(token[0], strict=False), start=token.start(), end=token.end()))
            except ValueError:
                raise builder.error("not valid JSON", token.start()) from None
    if builder.open:
        raise builder.error("not valid JSON: a bracket is never closed", builder.open[-1][0].start)
    return builder.documents


def _read_toml(source: Source) -> list[Node]:
    # tomllib keeps no positions, so each whole number is swapped for a string that holds its own.
    def tagged(token: re.Match[str]) -> str:
        return f'= "\\u0000{token.start("number")} {token.end("number")}"' if token["number"] else token[0]

    def convert(value: object, depth: int) -> Node:
        if depth >= MAX_DEPTH and isinstance(value, dict | list):
            raise SourceError(source.path, TOO_DEEP)
        if isinstance(value, dict):
            return Node(entries={key: convert(child, depth + 1) for key, child in value.items()})
        if isinstance(value, list):
            return Node(items=[convert(child, depth + 1) for child in value])
        if isinstance(value, str) and (place := re.fullmatch("\0([0-9]+) ([0-9]+)", value)):
            start, end = int(place[1]), int(place[2])
            return Node(_plain(source.text[start:end]), start=start, end=end)
        return Node(value if isinstance(value, str | bool | float) else None)

    try:
        parse_toml(source.text)
        return [convert(parse_toml(re.sub(_TOML_TOKEN, tagged, source.text)), 0)]
    except ValueError as error:
        raise SourceError(source.path, f"not valid TOML: {error}") from None

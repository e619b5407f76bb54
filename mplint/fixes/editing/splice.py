"""Applies edits to a file's bytes. Every byte outside an edit stays as it was."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator, Sequence

from mplint.base.finding import Edit
from mplint.fixes.editing.rewrite import DeclinedError
from mplint.workspace.source import Source

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LINE_END = re.compile(r"\r\n|\r|\n")
_SPACE = re.compile(r"[\s,:]*")

#: A range of decoded text, and what to put there.
_Change = tuple[int, int, str]


def apply_edits(source: Source, data: bytes, edits: Sequence[Edit]) -> bytes:
    """`edits` are in order and do not overlap."""
    bom, encoding = next(((bom, name) for bom, name in _BOMS if data.startswith(bom)), (b"", source.encoding))
    if not bom and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    body = data[len(bom) :]
    try:
        text = body.decode(encoding)
    except UnicodeDecodeError:  # a config in a legacy code page, which is read as one byte a character
        encoding, text = "latin-1", body.decode("latin-1")
    changes = list(_notebook_changes(text, edits) if source.is_notebook else _text_changes(text, edits))
    offsets = _byte_offsets(body, encoding, text, [offset for start, end, _ in changes for offset in (start, end)])
    parts, done = [bom], 0
    for start, end, content in changes:
        try:
            parts += [body[done : offsets[start]], content.encode(encoding)]
        except UnicodeEncodeError:
            raise DeclinedError(f"the new text cannot be written in {encoding}") from None
        done = offsets[end]
    return b"".join([*parts, body[done:]])


def _byte_offsets(body: bytes, encoding: str, text: str, offsets: list[int]) -> dict[int, int]:
    if text.encode(encoding, "replace") == body:
        return {offset: len(text[:offset].encode(encoding)) for offset in offsets}
    # Some code pages have two spellings for one character, so lengths have to come from decoding.
    decoder, found, count = codecs.getincrementaldecoder(encoding)(), {0: 0}, 0
    for index in range(len(body)):
        count += len(decoder.decode(body[index : index + 1]))
        found.setdefault(count, index + 1)
    return found


def _text_changes(text: str, edits: Sequence[Edit]) -> Iterator[_Change]:
    starts = [0, *(match.end() for match in _LINE_END.finditer(text))]
    for edit in edits:
        start, end = (starts[position.row - 1] + position.column - 1 for position in (edit.start, edit.end))
        nearby = _LINE_END.search(text, start) or _LINE_END.search(text)
        yield from _narrowed(text, start, end, edit.content, nearby.group() if nearby else "\n")


def _narrowed(text: str, start: int, end: int, content: str, line_end: str) -> Iterator[_Change]:
    """The change, less the rows at either end that it leaves alone: their line ends may differ from the others."""
    old, new = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text[start:end]), re.findall(r".*\n|.+", content)
    while old and new and _LINE_END.sub("\n", old[0]) == new[0]:
        start += len(old.pop(0))
        del new[0]
    while old and new and _LINE_END.sub("\n", old[-1]) == new[-1]:
        end -= len(old.pop())
        del new[-1]
    yield start, end, "".join(new).replace("\n", line_end)


def _members(text: str, start: int) -> Iterator[tuple[int, int]]:
    """The range of each item of the JSON array at `start`; of an object, keys and values in turn."""
    decoder = json.JSONDecoder()
    while space := _SPACE.match(text, start + (text[start] in "[{")):
        if text[space.end()] in "]}":
            return
        _, start = decoder.raw_decode(text, space.end())
        yield space.end(), start


def _field(text: str, start: int, key: str) -> tuple[int, int]:
    members = list(_members(text, start))
    values = [
        value for name, value in zip(members[::2], members[1::2], strict=True) if json.loads(text[slice(*name)]) == key
    ]
    if not values:
        raise DeclinedError("the notebook is in an old format")
    return values[-1]


def _notebook_changes(text: str, edits: Sequence[Edit]) -> Iterator[_Change]:
    cells = list(_members(text, _field(text, text.index("{"), "cells")[0]))
    for number in sorted({edit.cell for edit in edits if edit.cell}):
        start, end = _field(text, cells[number - 1][0], "source")
        code = "".join(json.loads(text[start:end]))
        for first, last, content in reversed(
            list(_text_changes(code, [edit for edit in edits if edit.cell == number]))
        ):
            code = code[:first] + content + code[last:]
        yield start, end, _as_json(text, start, end, code)


def _as_json(text: str, start: int, end: int, code: str) -> str:
    """The new source, laid out like the old."""
    escapes = text.isascii()
    items = list(_members(text, start)) if text[start] == "[" else []
    if not items:
        return json.dumps(code, ensure_ascii=escapes)
    written = {json.loads(text[first:last]): text[first:last] for first, last in items}
    opening, closing = text[start : items[0][0]], text[items[-1][1] : end]
    separator = text[items[0][1] : items[1][0]] if len(items) > 1 else "," + opening[1:]
    lines = (written.get(line) or json.dumps(line, ensure_ascii=escapes) for line in re.findall(r".*\n|.+", code))
    return opening + separator.join(lines) + closing

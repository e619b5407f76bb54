"""Processes that are joined while what they have put in a queue is still unread."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.domains.sequence import ancestry_of, item_of, meetings
from mplint.execution.conditions import Assumptions
from mplint.flow.containers import Slot
from mplint.flow.uses import calls_of
from mplint.flow.values import Container, Frame, Gap, Hop, Instance, Object, Term, Trail, Value
from mplint.ir.facts import Node, Op

#: What a pipe holds on Linux and macOS.
_PIPE_BYTES = 65_536
#: The least that a message, and an item inside one, takes in the pipe.
_MESSAGE_BYTES, _ITEM_BYTES = 9, 2
_MAX_NESTING = 4
_PUTS, _GETS = ("put", "put_nowait", "send"), ("get", "get_nowait", "recv")
_READS_A_FILE = ("read", "readlines", "read_text", "read_bytes")


class EarlyJoin(NamedTuple):
    join: Node
    process: Crossing
    put: Node
    frame: Frame
    get: Node


def early_joins(program: Program) -> Iterator[EarlyJoin]:
    index = program.code.index
    if index.files("cancel_join_thread") or not any(index.files(word) for word in (*_PUTS[:2], "Pipe")):
        return
    for process in program.crossings:
        is_process = program.objects.has(process.use.subject or Gap.UNKNOWN, "process")
        if process.boundary.runs and (is_process or _joins_by_itself(program, process)):
            yield from _early_joins(program, process)


def _early_joins(program: Program, process: Crossing) -> Iterator[EarlyJoin]:
    code, uses = program.worker_code(process), program.flow.uses
    for put, frame in code.method_calls(*_PUTS):
        for queue in program.flow.values(put.callee.base, frame):
            if not isinstance(queue, Object) or queue.type not in program.names("piped-queues") or not put.arguments:
                continue
            rounds = math.prod(_rounds(program, site, outer) for site, outer in (*code.way_to(frame), (put, frame)))
            if rounds * (_MESSAGE_BYTES + _bytes(program, put.arguments[0], frame, 0)) <= _PIPE_BYTES:
                continue
            reads = [read for name in _GETS for read in uses.attributes_of(queue.call.site, name)]
            gets = [read for read in reads if _may_be(program, read.base, queue.call.site)]
            for join in _joins(program, process) if gets else ():
                if all(_follows(program, get, join) for get in gets):
                    yield EarlyJoin(join, process, put, frame, gets[0])
                    return


def _may_be(program: Program, node: Node, made: Node, *, surely: bool = False) -> bool:
    return any(
        (isinstance(value, Gap) and not surely)
        or (isinstance(value, Object | Instance) and value.call is not None and value.call.site is made)
        for value in program.flow.values(node)
    )


def _joins_by_itself(program: Program, process: Crossing) -> bool:
    return process.api in program.names("passes-rank") and not process.is_given("join")


def _joins(program: Program, process: Crossing) -> Iterator[Node]:
    """Those that wait without a limit."""
    if _joins_by_itself(program, process):
        yield process.site
    for read in program.flow.uses.attributes_of(process.site, "join"):
        if _may_be(program, read.base, process.site, surely=True):
            yield from (call for call in calls_of(read) if not call.arguments)


def _follows(program: Program, get: Node, join: Node) -> bool:
    """Whether the joining process makes this read, and only afterwards."""
    reading = ancestry_of(program, get)
    pairs = list(meetings(ancestry_of(program, join), reading))
    return bool(pairs) and not reading.worker_calls and all(first.order < second.order for first, second in pairs)


def _rounds(program: Program, node: Node, frame: Frame) -> float:
    """How often the loops around the node can run."""
    return math.prod(_length(program, loop.operand, frame, 0) if item_of(loop) else math.inf for loop in node.loops())


def _length(program: Program, iterable: Node, frame: Frame, depth: int) -> float:
    values = program.flow.values(iterable, frame) if depth < _MAX_NESTING else {}
    lengths = (1 if _is_listing(v, trail) else _length_of(program, v, depth + 1) for v, trail in values.items())
    return max(lengths, default=math.inf)


def _is_listing(value: Value, trail: Trail | None) -> bool:
    """What a library's function gives for no arguments, such as the machine's devices, is not the user's data."""
    made = next((hop.node for hop in trail.hops() if hop.hop is Hop.MADE), None) if trail else None
    if not isinstance(value, Gap) or made is None or made.op is not Op.CALL or made.arguments:
        return False
    root = made.callee
    while root.op is Op.ATTR:
        root = root.base
    bindings = root.parts or root.module.global_bindings(root.text) if root.op is Op.NAME else []
    return any(part.op is Op.IMPORT for binding in bindings for part in binding.parts)


def _length_of(program: Program, value: Value, depth: int) -> float:
    """Data that comes from outside the program can have any length."""
    if isinstance(value, Term) and value.site.op is Op.CALL and value.site.callee.dotted == "range":
        return _number(program, value.site.arguments[:2][-1], value.frame)
    if not isinstance(value, Container):
        return len(text) if isinstance(text := getattr(value, "value", None), str) else math.inf
    site, frame = value.call.site, value.call.frame
    if site.op is Op.BINARY and site.text == "Multiply":
        return max(_number(program, part, frame) for part in site.parts if part.op is not Op.DISPLAY)
    if site.op is not Op.DISPLAY:
        sources = [site.base] if site.op is Op.ITEM else [argument.node for argument in value.call.arguments]
        written = max((_length(program, source, frame, depth) for source in sources), default=0)
    elif site.value:
        loops = [loop for loop in site.parts[-1].loops() if loop not in site.loops()]
        written = math.prod(_length(program, loop.operand, frame, depth) for loop in loops)
    else:
        written = len(site.parts)
    added = (slot for slot in program.flow.containers.slots(value) if slot.mutation)
    return written + sum(_added(program, slot, site, depth) for slot in added)


def _added(program: Program, slot: Slot, made: Node, depth: int) -> float:
    loops, frame = [loop for loop in slot.source.node.loops() if loop not in made.loops()], slot.source.frame
    return math.prod(_length(program, loop.operand, frame, depth) if item_of(loop) else math.inf for loop in loops)


def _number(program: Program, node: Node, frame: Frame) -> float:
    options = program.conditions.options(node, frame, Assumptions(program.worlds[0]))
    return max(option if isinstance(option, int | float) else math.inf for option in options)


def _bytes(program: Program, node: Node, frame: Frame, depth: int) -> float:
    """The least size that the value can be shown to reach. One of unknown origin counts as small."""
    values = program.flow.values(node, frame).items() if depth < _MAX_NESTING else ()
    return max((_bytes_of(program, value, trail, depth) for value, trail in values), default=0)


def _bytes_of(program: Program, value: Value, trail: Trail | None, depth: int) -> float:
    if isinstance(value, Container):
        sources = (slot.source for slot in program.flow.containers.slots(value) if not slot.source.unpacked)
        largest = max((_bytes(program, source.node, source.frame, depth + 1) for source in sources), default=0)
        length = _length_of(program, value, 0)
        return length and length * (_ITEM_BYTES + largest)
    if isinstance(value, Term) and value.site.op is Op.BINARY and value.site.text == "Multiply":
        text, count = value.site.parts
        is_text = isinstance(text.value, str) or program.code.text(text).startswith(("b'", 'b"'))
        return _number(program, count, value.frame) if is_text else 0
    made = next((hop for hop in (trail.hops() if trail else ()) if hop.hop is Hop.MADE), None)
    if made is None or made.node.op is not Op.CALL:
        return 0
    call, arrays = made.node, program.names("makes-array") | program.names("gives-bulk")
    if call.callee.text in _READS_A_FILE and not call.arguments:
        return math.inf
    if not program.is_call_of(call, made.frame, *arrays):
        return 0
    shape = [size for part in call.positional() for size in (part.parts if part.op is Op.DISPLAY else [part])]
    return 8 * math.prod(max(_number(program, size, made.frame), 1) for size in shape)

"""Whether the workers of a loader get different samples from an iterable dataset."""

from __future__ import annotations

import sys

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.execution.running import Running
from mplint.flow.values import UNKNOWN, Caller, External, Frame, Hop, Instance, Member, Trail, Value
from mplint.ir.facts import Node, Op

_RANDOM_WORDS = frozenset({"random", "rng", "shuffle", "permutation", "randperm"})
_TELLS_WORKERS_APART = frozenset({"get_worker_info", "worker_id", "getpid", "current_process", "split_by_worker"})


def is_sharded_or_random(program: Program, loader: Crossing, dataset: Instance) -> bool:
    flow = program.flow
    call = loader.use.call._replace(arguments=(), by=Caller.WORKER)
    names = [name for name in ("__iter__", "__next__") if flow.classes.find(dataset.cls, name)]
    entries = [f for name in names for f in flow.calls.frames_of(flow.attributes.of(dataset, name), call)]
    code = Running(flow, entries, thorough=True)
    hook = Running(flow, flow.calls.frames_of(loader.at("worker_init_fn"), call), thorough=True)
    reads = [read for each in (code, hook) for op in (Op.ATTR, Op.NAME) for read, _ in each.nodes(op)]
    if any(read.text in _TELLS_WORKERS_APART for read in reads) or not loader.is_resolved("worker_init_fn"):
        return True
    if any(_is_shared_between_processes(program, held) for held in _held_by_stream(program, dataset)):
        return True
    yields = [node for node, _ in code.nodes(Op.YIELD)]
    is_endless = any(guard.op is Op.LOOP and guard.operand.op is Op.CONST for node in yields for guard in node.guards())
    samples = any(_draws_a_sample(node) for node, _ in code.nodes(Op.CALL))
    if samples or (is_endless and any(read.text in _RANDOM_WORDS for read in reads)):
        return True
    iterated = [(node.operand, frame) for node, frame in code.nodes(Op.ELEMENT)]
    iterated += [(part, frame) for node, frame in code.nodes(Op.CALL) for part in node.arguments[:1] if _iterates(node)]
    iterated += [(node.callee.base, frame) for node, frame in code.method_calls("get", "recv", "__iter__")]
    if any(_is_unread_stream(program, code, value) for node, frame in iterated for value in flow.values(node, frame)):
        return True
    outermost = [(node, frame) for node, frame in iterated if not any(guard.op is Op.LOOP for guard in node.guards())]
    if any(program.objects.has(value, "file") for node, frame in outermost for value in flow.values(node, frame)):
        return False
    delegated = [node.operand for node, _ in code.nodes(Op.RETURN) if node.scope.name == "__iter__"]
    if any(node.op is Op.CALL and node.callee.dotted.count(".") > 1 for node in delegated) and not yields:
        return True  # another object's method does the work, and it was not seen
    if any(_shards_itself(program, value) for node, frame in iterated for value in flow.values(node, frame)):
        return True
    # An iterable of unknown origin may be a stream that shards, unless its items are files to open.
    return any(_is_unknown_source(program, node, frame) for node, frame in iterated) and not any(
        _opens_a_file(program, call, frame) for call, frame in code.nodes(Op.CALL) if call.loops()
    )


def _is_unread_stream(program: Program, code: Running, value: Value) -> bool:
    """A long chain of wrappers is not followed to its source, which is the one that shards."""
    is_stream = isinstance(value, Instance) and program.objects.has(value, "iterable dataset")
    return is_stream and all(frame.receiver != value for frame in code.frames)


def _iterates(call: Node) -> bool:
    return call.callee.text in ("iter", "next", "enumerate", "map", "zip", "islice")


def _draws_a_sample(call: Node) -> bool:
    """A random value that decides what is yielded, as opposed to a shuffle, which only reorders."""
    callee = call.callee
    is_draw = callee.text in (
        "choice",
        "choices",
        "sample",
        "randint",
        "randrange",
        "integers",
        "multinomial",
        "rand",
        "randn",
    )
    is_draw = is_draw or callee.text in ("normal", "uniform", "random")
    return is_draw and call.scope.name in ("__iter__", "__next__") and not _is_over_source(call)


def _is_over_source(call: Node) -> bool:
    """Inside a loop over the data, a draw is only an augmentation."""
    loops = [guard.operand for guard in call.loops()]
    return any(
        loop.op is not Op.CONST and not (loop.op is Op.CALL and loop.callee.text in ("range", "count"))
        for loop in loops
    )


def _held_by_stream(program: Program, dataset: Instance) -> list[Value]:
    """Not what a map-style dataset in it holds, such as a cache, which has no say in the items that are asked for."""
    graph, has = program.contents.graph({dataset: None}, "pickle"), program.objects.has
    holders: dict[Value | None, None] = {dataset: None}
    for value, edges in graph.items():  # nearest first
        is_indexed = has(value, "dataset") and not has(value, "iterable dataset")
        if not is_indexed and any(edge.holder in holders for edge in edges):
            holders[value] = None
    return [value for value in holders if value]


def _is_shared_between_processes(program: Program, value: Value) -> bool:
    """A queue, counter or lock of `multiprocessing`, by which the workers may divide the samples."""
    return any(kind.startswith("multiprocessing.") for kind in program.objects.types(value))


def _opens_a_file(program: Program, call: Node, frame: Frame) -> bool:
    with program.flow.solver.glancing():
        return any(program.objects.has(value, "handle") for value in program.flow.values(call, frame))


def _shards_itself(program: Program, value: Value) -> bool:
    return program.objects.has(value, "shards itself") or any("Queue" in kind for kind in program.objects.types(value))


def _is_unknown_source(program: Program, node: Node, frame: Frame) -> bool:
    values = program.flow.values(node, frame)
    is_part = node.op is not Op.CALL and bool(node.loops())  # of an item, which is data
    return UNKNOWN in values and not (is_part or _is_plain_data(program, values[UNKNOWN]))


def _is_plain_data(program: Program, trail: Trail | None) -> bool:
    """Whether it comes from the standard library, from a package of arrays and tables, or from a file."""
    made = (
        next((hop for hop in trail.hops() if hop.hop is Hop.MADE and hop.node.op is Op.CALL), None) if trail else None
    )
    if made is None:
        return False
    for callee, origin in program.flow.values(made.node.callee, made.frame).items():
        package = callee.name.partition(".")[0] if isinstance(callee, External) else ""
        is_plain = package in sys.stdlib_module_names or package in program.names("plain-data-packages")
        is_read = isinstance(callee, Member) and program.objects.has(callee.owner, "handle")
        if not (is_plain or is_read or (callee is UNKNOWN and _is_plain_data(program, origin))):
            return False
    return True

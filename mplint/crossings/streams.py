"""Whether the workers of a loader get different samples from an iterable dataset."""

from __future__ import annotations

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.crossings.running import Running
from mplint.flow.values import UNKNOWN, Caller, Frame, Instance
from mplint.syntax.facts import Node, Op

_STREAM_WORDS = ("dataset", "stream", "pipe", "iterable", "iterator", "loader", "queue", "source", "_ds", "reader")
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
    yields = [node for node, _ in code.nodes(Op.YIELD)]
    is_endless = any(
        guard.op is Op.LOOP and guard.parts[0].op is Op.CONST for node in yields for guard in node.guards()
    )
    samples = any(_draws_a_sample(node) for node, _ in code.nodes(Op.CALL))
    if samples or (is_endless and any(read.text in _RANDOM_WORDS for read in reads)):
        return True
    iterated = [(node.parts[0], frame) for node, frame in code.nodes(Op.ELEMENT)]
    iterated += [(part, frame) for node, frame in code.nodes(Op.CALL) for part in node.parts[1:2] if _iterates(node)]
    iterated += [(node.parts[0].parts[0], frame) for node, frame in code.method_calls("get", "recv", "__iter__")]
    outermost = [(node, frame) for node, frame in iterated if not any(guard.op is Op.LOOP for guard in node.guards())]
    if any(program.objects.has(value, "file") for node, frame in outermost for value in flow.values(node, frame)):
        return False
    delegated = [node.parts[0] for node, _ in code.nodes(Op.RETURN) if node.scope.name == "__iter__"]
    if any(node.op is Op.CALL and node.parts[0].dotted.count(".") > 1 for node in delegated) and not yields:
        return True  # another object's method does the work, and it was not seen
    return any(_may_shard_itself(program, node, frame) for node, frame in iterated)


def _iterates(call: Node) -> bool:
    return call.parts[0].text in ("iter", "next", "enumerate", "map", "zip", "islice")


def _draws_a_sample(call: Node) -> bool:
    """A random value that decides what is yielded, as opposed to a shuffle, which only reorders."""
    callee = call.parts[0]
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
    loops = [guard.parts[0] for guard in call.loops()]
    return any(
        loop.op is not Op.CONST and not (loop.op is Op.CALL and loop.parts[0].text in ("range", "count"))
        for loop in loops
    )


def _may_shard_itself(program: Program, node: Node, frame: Frame) -> bool:
    values = program.flow.values(node, frame)
    objects = program.objects
    if any(
        objects.has(value, "shards itself") or any("Queue" in kind for kind in objects.types(value)) for value in values
    ):
        return True
    name = (node.dotted or (node.parts[0].dotted if node.parts else "")).lower()
    is_unknown = UNKNOWN in values and not name.endswith("csv.reader")
    return is_unknown and (name.endswith(".ds") or any(word in name for word in _STREAM_WORDS))

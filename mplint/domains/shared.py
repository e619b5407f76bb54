"""Objects that the parent makes and a worker uses: handles, random generators, processes."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.crossings.sent import is_write
from mplint.crossings.traces import Note
from mplint.execution.running import Running
from mplint.flow.attributes import CONSTRUCTORS
from mplint.flow.classes import stored_name, stored_on, stores_named
from mplint.flow.frames import may_be_same
from mplint.flow.uses import calls_of
from mplint.flow.values import Caller, Frame, Instance, Object, Trail, Value, Values
from mplint.ir.facts import Node, Op

_HOOKED = ("write", "stdout", "stderr")


class SharedUse(NamedTuple):
    value: Object
    trail: Trail | None
    #: The call or loop in the worker that uses it.
    site: Node
    frame: Frame
    #: Whether the same expression can also hold one that the worker makes for itself.
    is_replaced: bool


def shared_uses(
    program: Program, crossing: Crossing | None, code: Running, tag: str, methods: Collection[str]
) -> Iterator[SharedUse]:
    """Where `code` calls one of the methods on an object with this tag that the parent has made."""
    flow = program.flow
    if not _project_has(program, tag):
        return
    sites = [(call, call.callee.base, frame) for call, frame in code.method_calls(*methods)]
    if "__iter__" in methods:
        sites += [(node, node.operand, frame) for node, frame in code.nodes(Op.ELEMENT)]
        sites += [(call, call.arguments[0], frame) for call, frame in code.nodes(Op.CALL) if _reads_argument(call)]
    if "__getitem__" in methods:
        sites += [(node, node.base, frame) for node, frame in code.nodes(Op.ITEM) if node.base.dotted]
    is_likely = crossing is None or _holds(program, crossing, tag)
    for site, receiver, frame in sites:
        with flow.solver.thorough() if is_likely and site.op is Op.CALL else flow.solver.glancing():
            values = {v: t for v, t in flow.values(receiver, frame).items() if program.objects.has(v, tag)}
        own = [value for value in values if _is_workers_own(program, value, code)]
        for value, trail in values.items():
            if isinstance(value, Object) and _is_parents(program, value, trail, crossing, code):
                is_replaced = any(isinstance(other, Object) and other.call.site is not value.call.site for other in own)
                yield SharedUse(value, trail, site, frame, is_replaced)


def _project_has(program: Program, tag: str) -> bool:
    names = (name for model in program.models.registry.objects if tag in model.tags for name in model.names)
    if tag == "archive":  # `load` is in every project
        index = program.code.index
        paths = [path for path in index.files("load") if index.mentions(path, "numpy")]
        return bool(index.containing(paths, "np.load", "numpy.load", "from numpy import"))
    return any(program.code.index.files(name.rpartition(".")[2]) for name in names)


def _reads_argument(call: Node) -> bool:
    return bool(call.arguments) and call.callee.text in ("next", "load", "list", "islice", "enumerate")


def _is_workers_own(program: Program, value: Value, code: Running) -> bool:
    first = program.pickling.first_handle(value)
    return isinstance(first, Object) and first.call.site.scope in code.scopes


def _is_parents(program: Program, value: Object, trail: Trail | None, crossing: Crossing | None, code: Running) -> bool:
    first = program.pickling.first_handle(value)
    assert isinstance(first, Object)
    made = first.call
    if made.by is Caller.USER or any(call.by is Caller.WORKER for call in made.frame.calls()):
        return False
    writes = [hop for hop in trail.hops() if is_write(hop) or hop.node.value is True] if trail else []
    if any(_is_renewed_by_process(program, hop.node) for hop in writes):
        return False
    makers = (_outside_constructors(hop)[0] for hop in writes)
    if crossing and any(site.guard is None and _is_initializers(program, crossing, site) for site in makers):
        return False
    if made.site.scope in code.scopes or (crossing and _is_initializers(program, crossing, made.site)):
        # Made on first use: it is the parent's only if it is kept, and the parent uses it first.
        is_kept = [hop for hop in writes if not program.asks_for_own_process(hop.node)]
        order = program.order
        if crossing and crossing.is_presumed:  # there is no start to compare with
            return bool(is_kept) and all(order.may_precede(*_outside_constructors(hop), crossing) for hop in is_kept)
        return crossing is not None and any(order.surely_precedes(h.node, _open(program, h), crossing) for h in is_kept)
    if crossing and code.is_cut_short and not crossing.is_presumed:  # the worker may make it where it was not read
        return program.order.surely_precedes(made.site, made.frame, crossing)
    return crossing is None or all(program.order.may_precede(hop.node, hop.frame, crossing) for hop in writes)


def _outside_constructors(hop: Trail) -> tuple[Node, Frame]:
    """A constructor's store happens when its object is made."""
    node, frame = hop.node, hop.frame
    while node.scope.name in CONSTRUCTORS and isinstance(frame.receiver, Instance) and frame.receiver.call:
        node, frame = frame.receiver.call.site, frame.receiver.call.frame
    return node, frame


def _is_initializers(program: Program, crossing: Crossing, made: Node) -> bool:
    return any(made.scope in code.scopes for code in program.with_initializer(crossing)[1:])


def _is_renewed_by_process(program: Program, store: Node) -> bool:
    """Whether the function also stores the attribute after asking which process is running."""
    stores = store.scope.nodes(Op.STORE) if store.scope.name not in CONSTRUCTORS else ()
    return any(other.text == store.text and program.asks_for_own_process(other) for other in stores)


def _open(program: Program, hop: Trail) -> Frame:
    """The hop's frame for any caller, not only the worker's."""
    receiver = hop.frame.receiver
    return (
        program.flow.classes.frame_on(hop.node.scope, receiver)
        if receiver
        else program.flow.frames.open(hop.node.scope)
    )


def may_hold(program: Program, crossing: Crossing, tag: str) -> bool:
    """A presumed crossing's code is only worth reading if the dataset holds such an object."""
    return not crossing.is_presumed or _holds(program, crossing, tag)


def _holds(program: Program, crossing: Crossing, tag: str) -> bool:
    return any(program.objects.has(value, tag) for value in program.contents.graph(crossing.datasets, "pickle"))


def reaches_a_new_interpreter(program: Program, crossing: Crossing, value: Object) -> bool:
    """Whether a worker that is not forked gets the parent's object: pickled, or made alike by the import."""
    subject = crossing.use.subject
    pools = program.discovery.of_subject(subject) if crossing.boundary.of and subject else []
    graphs = (program.contents.graph(p.values, each.serializer) for each in (crossing, *pools) for p in each.payloads)
    if any(may_be_same(value, held) for graph in graphs for held in graph):
        return True
    return program.objects.is_given(value) and any(program.order.at_import(value.call.site, value.call.frame))


def is_sent_with_each_task(program: Program, crossing: Crossing, value: Value) -> bool:
    graphs = (program.contents.graph(p.values, crossing.serializer) for p in crossing.payloads if p.always)
    handle = program.pickling.first_handle(value)
    return any(may_be_same(value, held) or may_be_same(handle, held) for graph in graphs for held in graph)


def notes_for(program: Program, crossing: Crossing, use: SharedUse, note: str) -> list[Note]:
    traces = program.traces
    way = program.worker_code(crossing).way_to(use.frame)
    return [*traces.of_trail(use.trail)[1:], traces.of_start(crossing), *traces.of_calls(way), (use.site, note)]


def console_hooks(program: Program) -> Iterator[tuple[Node, Running]]:
    """Each statement that hooks stdout or stderr, with the code that a write then runs."""
    flow, streams = program.flow, program.names("streams")
    index = flow.code.index
    storing = {path for name in _HOOKED for path in index.storing(name) if index.mentions(path, "sys")}
    for module in flow.code.each(sorted(storing)):
        for store in (store for name in _HOOKED for store in stores_named(module, name)):
            owner, name = stored_on(store), stored_name(store)
            writers: Values = {}
            if name == "write" and any(program.is_named(value, *streams) for value in flow.values(owner)):
                writers = flow.values(store.assigned)
            elif f"{owner.dotted}.{name}" in streams:
                hooks: Values = {
                    v: trail for v, trail in flow.values(store.assigned).items() if isinstance(v, Instance)
                }
                writers = flow.attributes.of_each(hooks, "write", store, flow.frames.open(store.scope))
            if entries := flow.calls.frames_of(writers, flow.frames.by_user(store)._replace(by=Caller.LIBRARY)):
                yield store, Running(flow, entries, thorough=True)


def writes_to_console(program: Program, crossing: Crossing) -> bool:
    """Whether a worker does in a run that meets no error."""
    words = {"print", "pprint", "tqdm", "trange", "stdout", "stderr", "warn", "warning", "info", "error"}
    code = program.worker_code(crossing)
    writes = (read for op in (Op.NAME, Op.ATTR) for read, _ in code.nodes(op) if read.text in words)
    return crossing.boundary.prints or any(all(g.op is not Op.HANDLER for g in read.guards()) for read in writes)


def reseeds(code: Running) -> bool:
    """Whether the code seeds anything, or asks which worker it is."""
    words = {"seed", "manual_seed", "set_state", "set_random_state", "seed_everything", "get_worker_info", "getpid"}
    reads = (*code.nodes(Op.ATTR), *code.nodes(Op.NAME))
    return any(read.text in words and calls_of(read) for read, _ in reads)

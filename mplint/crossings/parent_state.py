"""Module-level state that a worker reads but only the parent sets up."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.crossings.running import Running
from mplint.flow.containers import MUTATORS
from mplint.flow.uses import NEAR, calls_of
from mplint.flow.values import Class, Container, Frame, ModuleValue
from mplint.syntax.facts import Module, Node, Op

_DROPPED_BY_DEFAULT = ("debug", "info")
_LOG_METHODS = (*_DROPPED_BY_DEFAULT, "warning", "error", "exception", "critical")


class StaleRead(NamedTuple):
    read: Node
    frame: Frame
    write: Node


def stale_globals(program: Program, crossing: Crossing) -> Iterator[StaleRead]:
    code = program.worker_code(crossing)
    seen: set[tuple[Module, str, str]] = set()
    for read, frame in code.nodes(Op.NAME):
        if read.parts:
            continue
        for module, name, attribute, node in _globals_read(program, read):
            if (module, name, attribute) not in seen:
                seen.add((module, name, attribute))
                writes = _writes(program, module, name, attribute)
                if write := _only_in_parent(program, crossing, writes):
                    yield StaleRead(node, frame, write)


def _globals_read(program: Program, read: Node) -> Iterator[tuple[Module, str, str, Node]]:
    """The global behind a name, and the attribute that is read from it, if any."""
    flow, module, name = program.flow, read.module, read.text
    if any(user.op in (Op.SET_ITEM, Op.STORE) and user.parts[0] is read for user in read.users):
        return
    attribute = next((user for user in read.users if user.op is Op.ATTR), None)
    if attribute is not None and attribute.text in MUTATORS:
        return
    bindings = flow.names.bindings(module, name)
    if bindings:
        yield module, name, attribute.text if attribute else "", read
    for imported in (b.parts[0] for b in bindings if b.op is Op.BIND and b.parts[0].op is Op.IMPORT):
        for value in flow.values(imported):
            if isinstance(value, ModuleValue) and attribute and (owner := _module(program, value)):
                yield owner, attribute.text, "", attribute
            elif isinstance(value, Container) and not value.call.site.scope.is_function:
                binding = next((user for user in value.call.site.users if user.op is Op.BIND), None)
                yield from [(binding.module, binding.text, "[]", read)] if binding else []
            elif isinstance(value, Class) and attribute:
                yield value.scope.module, value.scope.name, attribute.text, attribute


def _module(program: Program, value: ModuleValue) -> Module | None:
    file = program.code.modules.file(value.path)
    return program.code.module(file) if file else None


def _writes(program: Program, module: Module, name: str, attribute: str) -> list[Node]:
    """What changes the global after the import: rebinding it, filling it, or setting that attribute."""
    flow = program.flow
    bindings = [node for node in module.named(name, Op.BIND) if node.value or node.scope.kind == "module"]
    found = (
        [node for node in bindings if node.value or program.order.under_main_guard(node)] if attribute != "[]" else []
    )
    changes = rf"\[.*\] *=[^=]|\.(?:{'|'.join(sorted(MUTATORS))})\(|\.{re.escape(attribute)} *=[^=]"
    pattern = rf"\b{name}(?:{changes})|\.(?<!self\.){name} *=[^=]"
    if not program.code.index.matching(program.code.index.files(name)[:200], pattern):
        return found
    for binding in (node for node in bindings if node not in found and node.parts[0].op is not Op.IMPORT):
        values = flow.values(binding)
        is_container = any(isinstance(value, Container) for value in values)
        for holder, user in flow.uses.of(binding, NEAR - 1):
            if holder.text != name or user.parts[0] is not holder:
                continue
            if user.op is Op.STORE and user.text == attribute:
                found.append(user)
            elif is_container and (user.op is Op.SET_ITEM or (user.op is Op.ATTR and user.text in MUTATORS)):
                found += [user] if user.op is Op.SET_ITEM else calls_of(user)
        for other in flow.search.importers(binding) if attribute != "[]" else ():
            stores = other.named(name, Op.STORE)
            found += [s for s in stores if any(_is_module(program, v, module) for v in flow.values(s.parts[0]))]
    return found


def _is_module(program: Program, value: object, module: Module) -> bool:
    return isinstance(value, ModuleValue) and program.code.modules.file(value.path) == module.path


def _only_in_parent(program: Program, crossing: Crossing, writes: list[Node]) -> Node | None:
    """The first write that the parent makes beforehand, if neither the import nor the worker makes any."""
    order, frames = program.order, program.flow.frames
    if not writes or any(
        write.scope in code.scopes for code in with_initializer(program, crossing) for write in writes
    ):
        return None
    parents = [
        w for w in writes if not any(order.at_import(w)) and order.surely_precedes(w, frames.open(w.scope), crossing)
    ]
    return parents[0] if parents else None


def with_initializer(program: Program, crossing: Crossing) -> list[Running]:
    """The worker's code: the task's, and that of the pool's initializer."""
    pools = program.discovery.of_subject(crossing.use.subject) if crossing.boundary.of and crossing.use.subject else []
    return [program.worker_code(each) for each in (crossing, *pools)]


def lost_logging(program: Program, crossing: Crossing) -> Iterator[StaleRead]:
    """The first log call of the worker that goes nowhere, because only the parent configures logging."""
    code, names = program.worker_code(crossing), program.names("configures-logging")
    logs = [(call, frame) for call, frame in code.method_calls(*_LOG_METHODS) if _is_log_call(program, call, frame)]
    setups = (
        [call for call in program.references.calls(names) if program.is_call_of(call, None, *names)] if logs else []
    )
    configures = ("addHandler", "basicConfig", "dictConfig", "fileConfig")
    if not setups or any(next(each.method_calls(*configures), None) for each in with_initializer(program, crossing)):
        return
    if any(any(program.order.at_import(setup)) for setup in setups) or not (
        setup := _only_in_parent(program, crossing, setups)
    ):
        return
    has_own_handlers = setup.keyword("filename") or setup.keyword("handlers") or setup.parts[0].text != "basicConfig"
    level = setup.keyword("level")
    shown = ["info"] + ["debug"] * (level is not None and "DEBUG" in (level.text, level.value)) if level else []
    for call, frame in logs:
        if call.parts[0].text in shown or (has_own_handlers and call.parts[0].text not in _DROPPED_BY_DEFAULT):
            yield StaleRead(call, frame, setup)
            return


def _is_log_call(program: Program, call: Node, frame: Frame) -> bool:
    owners = program.flow.values(call.parts[0].parts[0], frame)
    return any(program.is_named(owner, "logging") or program.objects.has(owner, "logger") for owner in owners)

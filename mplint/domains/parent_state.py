"""Module-level state that a worker reads but only the parent sets up."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mplint.crossings.crossing import Crossing
from mplint.crossings.order import asks_if_set
from mplint.crossings.program import Program
from mplint.execution.worlds import FRESH, REIMPORTING, World, under
from mplint.flow.callers import depends_on_parameter
from mplint.flow.classes import COMPUTED_NAME, setattr_name
from mplint.flow.search import CHANGED
from mplint.flow.uses import calls_of
from mplint.flow.values import Constant, Container, External, Frame, ModuleValue, Value, known
from mplint.ir.facts import Module, Node, Op, Scope
from mplint.map.reading import MUTATORS

_DROPPED_BY_DEFAULT = ("debug", "info")
_LOG_METHODS = (*_DROPPED_BY_DEFAULT, "warning", "error", "exception", "critical")
_MAX_IMPORTS = 4


class StaleRead(NamedTuple):
    read: Node
    frame: Frame
    write: Node


class Global(NamedTuple):
    module: Module
    name: str
    #: Reached by `from module import name`, so rebinding it there changes nothing here.
    is_copied: bool = False


class ParentState:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._flow = program.flow
        self._reads: dict[Scope, list[tuple[Global, str, Node, list[Node]]]] = {}
        self._changes: dict[tuple[Module, str], list[Node]] = {}

    def stale_globals(self, crossing: Crossing) -> Iterator[StaleRead]:
        seen: set[tuple[Global, str]] = set()
        for frame in self._program.worker_code(crossing).frames:
            for variable, field, read, writes in self._changed_globals(frame.scope):
                is_new = (variable, field) not in seen
                write = is_new and self._only_in_parent(crossing, writes)
                if write and not _is_optional(read, write) and not self._is_restored(crossing, variable):
                    shown = next((user for user in read.users if user.text == write.text), read)
                    yield StaleRead(shown if write.op is Op.STORE else read, frame, write)
                seen.add((variable, field))

    def is_written(self, crossing: Crossing, write: Node, world: World) -> bool:
        """Whether a run that gets to the crossing can take the branches around the write."""
        frame = self._flow.classes.frame_near(write.scope, crossing.frame)
        return self._program.conditions.allows(write, frame, crossing.in_worker(world))

    def _keeps_value(self, write: Node) -> bool:
        """Whether it gives a global the very literal that the import gives it."""
        initial = [node for node in write.module.global_bindings(write.text) if not node.value and node is not write]
        if write.op is not Op.BIND or not initial:
            return False
        flow = self._flow
        # The project's own calls count, not those that the users of a public function might make.
        frames: list[Frame | None] = [*flow.callers.of(write.scope)] if depends_on_parameter(write.assigned) else []
        written = [value for frame in frames or [None] for value in flow.values(write.assigned, frame)]
        literals = set(
            map(_literal, [*written, *(value for binding in initial for value in flow.values(binding.assigned))])
        )
        return len(literals) == 1 and None not in literals

    def _is_restored(self, crossing: Crossing, variable: Global) -> bool:
        """Whether the worker sets names that it computes on the module, or on the object that the global is."""
        flow, module = self._flow, variable.module
        held = known(flow.names.global_value(module, variable.name))
        for code in self._program.with_initializer(crossing):
            for owner, frame in (*code.nodes(Op.CALL), *code.nodes(Op.ATTR)):
                if owner.op is Op.CALL and owner.callee.dotted == "globals":
                    if owner.module is module and _is_filled(owner):
                        return True
                    continue
                target = _filled_by_name(owner)
                for value in flow.values(target, frame) if target else ():
                    is_module = isinstance(value, ModuleValue) and flow.code.modules.file(value.path) == module.path
                    if is_module or value in held:
                        return True
        return False

    def _changed_globals(self, scope: Scope) -> list[tuple[Global, str, Node, list[Node]]]:
        """Each global, or field of one, that the function reads and something changes; with the read and the writes."""
        if scope not in self._reads:
            found = self._reads[scope] = []
            # A function under the guard is never imported at all, which is MP105.
            names = [] if self._program.order.under_main_guard(scope.definition) else scope.nodes(Op.NAME)
            for name in (name for name in names if not name.parts and not _words_an_error(name)):
                for variable, read in self._globals_behind(name, Global(name.module, name.text), 0):
                    field = next((user.text for user in read.users if user.op is Op.ATTR), "")
                    if field not in MUTATORS and not any(_is_written_through(read, user) for user in read.users):
                        writes = [write for write in self._writes(variable) if _affects(write, variable, field)]
                        found += [(variable, field, read, writes)] if writes else []
        return self._reads[scope]

    def _globals_behind(self, read: Node, variable: Global, depth: int) -> Iterator[tuple[Global, Node]]:
        """The global that a name is, and those that it imports or that are read from the module which it is."""
        code = self._program.code
        bindings = self._flow.names.bindings(variable.module, variable.name)
        yield from [(variable, read)] if bindings else []
        for imported in (part for binding in bindings for part in binding.parts if part.op is Op.IMPORT):
            if depth >= _MAX_IMPORTS or not (
                target := code.modules.resolve(imported.module.path, imported.text, str(imported.value or ""))
            ):
                continue
            with self._flow.solver.glancing():
                modules = [value.path for value in self._flow.values(imported) if isinstance(value, ModuleValue)]
            file = code.modules.file(modules[0] if modules else target)
            if file and (module := code.module(file)):
                for attribute in (user for user in read.users if user.op is Op.ATTR and modules):
                    yield from self._globals_behind(attribute, Global(module, attribute.text), depth + 1)
                if not modules:
                    yield from self._globals_behind(read, Global(module, str(imported.value), True), depth + 1)

    def _writes(self, variable: Global) -> list[Node]:
        """What may change the global after the import: rebinding it, filling it, or setting a field of it."""
        module, name, _ = variable
        if (module, name) not in self._changes:
            order = self._program.order
            bindings = module.global_bindings(name)
            found = [node for node in bindings if node.value or order.under_main_guard(node)]
            at_import = [node for node in bindings if node not in found]
            if any(node.assigned.op not in (Op.IMPORT, Op.FUNCTION) for node in at_import):
                found += self._changes_to(at_import[-1])
            self._changes[module, name] = found
        return self._changes[module, name]

    def _changes_to(self, binding: Node) -> Iterator[Node]:
        flow, name = self._flow, binding.text
        reads = [
            read for read in binding.module.named(name, Op.NAME) if not any(p.scope.is_function for p in read.parts)
        ]
        for other in flow.search.importers(binding, CHANGED):
            for store in other.named(name, Op.STORE):
                owners = flow.values(store.base) if store.base.text != "self" else {}
                if any(
                    isinstance(o, ModuleValue) and flow.code.modules.file(o.path) == binding.module.path for o in owners
                ):
                    yield store
            candidates = [
                r for r in (*other.named(name, Op.NAME), *other.named(name, Op.ATTR)) if any(self._changes_by(r))
            ]
            reads += [read for read in candidates if flow.values(read).keys() & flow.values(binding).keys()]
        for change in (change for read in reads for change in self._changes_by(read)):
            if change.op is Op.STORE or any(isinstance(value, Container) for value in flow.values(binding)):
                yield change

    def _changes_by(self, read: Node) -> Iterator[Node]:
        for user in read.users:
            if _is_written_through(read, user):
                yield user
            elif user.op is Op.ATTR and user.text in MUTATORS:
                yield from calls_of(user)

    def _only_in_parent(self, crossing: Crossing, writes: list[Node]) -> Node | None:
        """The first write that the parent makes beforehand, if neither the import nor the worker makes any."""
        order, frames = self._program.order, self._flow.frames
        if not writes or any(
            w.scope in code.scopes for code in self._program.with_initializer(crossing) for w in writes
        ):
            return None
        late = (write for write in writes if not any(order.at_import(write)) and not self._keeps_value(write))
        earlier = (write for write in late if order.surely_precedes(write, frames.open(write.scope), crossing))
        worlds = [setting.world for setting in under(crossing.settings, *REIMPORTING, FRESH)]
        return next((w for w in earlier if any(self.is_written(crossing, w, world) for world in worlds)), None)

    def lost_logging(self, crossing: Crossing) -> Iterator[StaleRead]:
        """The first log call of the worker that goes nowhere, because only the parent configures logging."""
        program = self._program
        code, names = program.worker_code(crossing), program.names("configures-logging")
        logs = [(call, frame) for call, frame in code.method_calls(*_LOG_METHODS) if self._is_log_call(call, frame)]
        setups = [c for c in program.references.calls(names) if program.is_call_of(c, None, *names)] if logs else []
        configures = ("addHandler", "basicConfig", "dictConfig", "fileConfig")
        if not setups or any(any(each.method_calls(*configures)) for each in program.with_initializer(crossing)):
            return
        setup = self._only_in_parent(crossing, setups)
        if setup is None or any(any(program.order.at_import(other)) for other in setups):
            return
        has_handlers = setup.keyword("filename") or setup.keyword("handlers") or setup.callee.text != "basicConfig"
        level = setup.keyword("level")
        shown = (
            {"INFO": ("info",), "DEBUG": _DROPPED_BY_DEFAULT}.get(level.text or str(level.value), ()) if level else ()
        )
        for call, frame in logs:
            if call.callee.text in shown or (has_handlers and call.callee.text not in _DROPPED_BY_DEFAULT):
                yield StaleRead(call, frame, setup)
                return

    def _is_log_call(self, call: Node, frame: Frame) -> bool:
        owners = self._flow.values(call.callee.base, frame)
        return any(self._program.is_named(o, "logging") or self._program.objects.has(o, "logger") for o in owners)


def _literal(value: Value) -> str | None:
    """The text of a constant or of a tuple of constants, or the name of a library's."""
    if isinstance(value, Container) and value.kind == "tuple" and value.call.site.op is Op.DISPLAY:
        items = value.call.site.parts
        return repr([item.value for item in items]) if all(item.op is Op.CONST for item in items) else None
    return repr(value.value) if isinstance(value, Constant) else value.name if isinstance(value, External) else None


def _is_optional(read: Node, write: Node) -> bool:
    """The global is made on first use, and the worker only asks whether there has been one."""
    is_lazy = write.op is Op.BIND and any(asks_if_set(guard, write.text) for guard in write.guards())
    return is_lazy and any(
        asks_if_set(guard, read.text) for node in read.scope.nodes(Op.NAME) for guard in node.guards()
    )


def _words_an_error(read: Node) -> bool:
    """Whether it only goes into an exception, so that the worker has failed anyway."""
    while len(read.users) == 1 and read.op not in (Op.BIND, Op.WHEN, Op.UNLESS):
        read = read.users[0]
    return read.op is Op.RAISE


def _is_written_through(read: Node, user: Node) -> bool:
    return user.op in (Op.SET_ITEM, Op.STORE) and user.base is read


def _filled_by_name(node: Node) -> Node | None:
    """The `x` of `setattr(x, name, ...)`, `vars(x).update(...)` or `x.__dict__[name] = ...`."""
    if node.op is Op.ATTR:
        return node.base if node.text == "__dict__" and _is_filled(node) else None
    is_vars = node.callee.dotted == "vars" and node.arguments and _is_filled(node)
    return node.arguments[0] if is_vars or setattr_name(node) == COMPUTED_NAME else None


def _is_filled(namespace: Node) -> bool:
    return any(_is_written_through(namespace, user) or user.text == "update" for user in namespace.users)


def _affects(write: Node, variable: Global, field: str) -> bool:
    is_rebinding = write.op is Op.BIND or (write.op is Op.STORE and write.text == variable.name != field)
    if is_rebinding:
        return not variable.is_copied
    return write.op is not Op.STORE or write.text == field

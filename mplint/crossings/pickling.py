"""What each serializer makes of one value: whether it can name a function or class, or take a resource."""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from mplint.crossings.sent import Sent
from mplint.flow.values import (
    Bound,
    Class,
    Constant,
    Container,
    External,
    Function,
    Hop,
    Instance,
    ModuleValue,
    Object,
    Partial,
    Value,
)
from mplint.ir.facts import Node, Op, Scope

if TYPE_CHECKING:
    from mplint.crossings.crossing import Crossing
    from mplint.crossings.program import Program

BY_NAME = ("pickle", "plain pickle")
_EVERY = ("pickle", "dill", "cloudpickle")


class Fault(Enum):
    """Why pickle, which sends a function or class as its name, cannot use that name."""

    NESTED = auto()
    LAMBDA = auto()
    LOCAL_CLASS = auto()
    UNDER_GUARD = auto()
    IN_PACKAGE_MAIN = auto()
    IN_NOTEBOOK = auto()
    NO_WRAPS = auto()
    REPLACED = auto()
    PRIVATE = auto()
    RENAMED = auto()


class Misnamed(NamedTuple):
    fault: Fault
    #: The definition that has to change.
    at: Node
    name: str


class Resource(NamedTuple):
    title: str
    refused_by: tuple[str, ...]
    kind: str = "other"


class Pickling:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._flow = program.flow
        self._misnamed: dict[Value, Misnamed | None] = {}

    def misnamed(self, value: Value) -> Misnamed | None:
        if value not in self._misnamed:
            self._misnamed[value] = None
            self._misnamed[value] = self._fault(value)
        return self._misnamed[value]

    def _fault(self, value: Value) -> Misnamed | None:
        if isinstance(value, Instance):
            has_reduce = any(self._flow.classes.find(value.cls, name) for name in ("__reduce__", "__reduce_ex__"))
            return None if has_reduce else self.misnamed(value.cls)
        if isinstance(value, Class):
            is_local = value.scope.enclosing_function and not _is_declared_global(value.scope)
            if is_local and _has_its_name_set(value.scope):
                return None
            return _misnamed(Fault.LOCAL_CLASS, value.scope) if is_local else self._unimportable(value.scope)
        if isinstance(value, Bound):
            scope = value.function.scope
            if scope.name.startswith("__") and not scope.name.endswith("__"):
                return _misnamed(Fault.PRIVATE, scope)
            return self._replaced_by_decorator(value.function)
        if isinstance(value, Function):
            return self._function_fault(value)
        return self._made_fault(value) if isinstance(value, Object) else None

    def _function_fault(self, function: Function) -> Misnamed | None:
        scope, flow = function.scope, self._flow
        if scope.kind == "lambda":
            return _misnamed(Fault.LAMBDA, scope)
        if scope.enclosing_function is None or _is_declared_global(scope):
            return self._replaced_by_decorator(function) or self._unimportable(scope)
        frame = flow.frames.make(scope, None, function.closure, None)
        for decorator in (call.callee for call in scope.decorators):
            callee = decorator.callee if decorator.op is Op.CALL else decorator
            names = [value.name for value in flow.values(callee, frame) if isinstance(value, External)]
            if "functools.wraps" in names and decorator.arguments:
                return self._wrapper_fault(decorator, function)
            if names and not set(names) & self._program.names("keeps-function"):
                return None  # a library has made it into something else
        return None if _has_its_name_set(scope) else _misnamed(Fault.NESTED, scope)

    def _wrapper_fault(self, wraps: Node, wrapper: Function) -> Misnamed | None:
        """A wrapper goes under the name of what it wraps, so that name has to lead to the wrapper."""
        call = wrapper.closure.call if wrapper.closure else None
        for wrapped in self._flow.values(wraps.arguments[0], wrapper.closure):
            if isinstance(wrapped, Function) and (found := self.misnamed(wrapped)):
                return found
            bound_as = [user.text for user in call.site.users if user.op is Op.BIND] if call else []
            if isinstance(wrapped, Function) and call and call.site.text != "@" and wrapped.scope.name not in bound_as:
                return Misnamed(Fault.RENAMED, call.site, wrapped.scope.name)
        return None

    def _replaced_by_decorator(self, function: Function) -> Misnamed | None:
        flow = self._flow
        for call in function.scope.decorators[::-1]:
            results = flow.values(call)
            functions = [result.scope for result in results if isinstance(result, Function)]
            if any(scope is function.scope or (scope.enclosing_function and _takes_name(scope)) for scope in functions):
                continue
            for result in results:
                if isinstance(result, Function) and result.scope.enclosing_function and not _takes_name(result.scope):
                    return Misnamed(Fault.NO_WRAPS, result.scope.definition, function.scope.name)
                is_holder = isinstance(result, Instance) and not _defines_pickling(self._program, result.cls)
                if (is_holder and function.scope.owner is None) or isinstance(result, Partial):
                    return _misnamed(Fault.REPLACED, function.scope)
        return None

    def _made_fault(self, value: Object) -> Misnamed | None:
        objects = self._program.objects
        site = value.call.site
        bound_as = [user.text for user in site.users if user.op is Op.BIND and not site.scope.is_function]
        if objects.has(value, "class factory"):
            names = [name.value for name in objects.argument(value, "typename") if isinstance(name, Constant)]
            if len(names) == 1 and site.scope.is_function:
                return None if any(u.value for u in site.users) else Misnamed(Fault.LOCAL_CLASS, site, str(names[0]))
            prefix = f"{site.scope.qualified_name}." if site.scope.kind == "class" else ""
            if len(names) == 1 and all(names[0] != prefix + name for name in bound_as):
                return Misnamed(Fault.RENAMED, site, str(names[0]))
        if objects.has(value, "renamed") and site.text != "@":
            for inner in objects.argument(value, "function"):
                function = inner.function if isinstance(inner, Bound) else inner
                if isinstance(function, Function) and function.scope.name not in bound_as:
                    return Misnamed(Fault.RENAMED, site, function.scope.name)
        return None

    def _unimportable(self, scope: Scope) -> Misnamed | None:
        outermost = scope
        while outermost.parent and outermost.parent.kind == "class":
            outermost = outermost.parent
        path, order = scope.module.path, self._program.order
        if path.suffix == ".ipynb":
            return _misnamed(Fault.IN_NOTEBOOK, outermost)
        if path.name == "__main__.py":
            return _misnamed(Fault.IN_PACKAGE_MAIN, outermost)
        namesakes = [*scope.module.named(outermost.name, Op.FUNCTION), *scope.module.named(outermost.name, Op.CLASS)]
        is_importable = any(any(order.at_import(node)) for node in namesakes if node.scope is outermost.parent)
        return None if is_importable else _misnamed(Fault.UNDER_GUARD, outermost)

    def resource(self, value: Value) -> Resource | None:
        """What the value is, if some serializer refuses it."""
        if isinstance(value, Container):
            if value.kind == "generator":
                return Resource("generator", _EVERY)
            if value.kind.startswith("dict_"):
                return Resource("dict view", ("pickle",), "dict view")
            if value.recipe in ("copy", "enumerate", "zip") and value.kind == "iterator":
                sources = (source for argument in value.call.arguments for source in self._flow.given(argument))
                if any(self._program.objects.has(source, "loader") for source in sources):
                    return Resource("iterator over a DataLoader", _EVERY)
            is_gone = value.kind.startswith("itertools.") and self._program.targets.allows_python(3, 14)
            return Resource(f"`{value.kind}`", ("pickle",), "itertools") if is_gone else None
        if isinstance(value, ModuleValue) or (
            isinstance(value, External) and ("." not in value.name or value.name in self._program.names("submodules"))
        ):
            return Resource("module", ("pickle",))
        if isinstance(value, External):
            return (
                Resource(f"`{value.name}`", ("pickle",)) if value.name in self._program.names("unpicklable") else None
            )
        if not isinstance(value, Object | Instance) or (
            isinstance(value, Instance) and _defines_pickling(self._program, value.cls)
        ):
            return None
        objects = self._program.objects
        model = objects.model(value)
        if "process" in model.tags:
            return Resource("started process", _EVERY, "process")
        if not model.refused_by:
            return None
        refused_by = model.refused_by
        if "file" in model.tags and any(letter in mode for mode in self.modes(value) for letter in "wax+b"):
            refused_by += ("cloudpickle",)
        title = f"`{value.cls.scope.name}`" if isinstance(value, Instance) else model.title or f"`{value.type}`"
        return Resource(
            title, refused_by, "handle" if "handle" in model.tags else "dict view" if title == "dict view" else "other"
        )

    def modes(self, file: Value) -> list[str]:
        values = self._program.objects.argument(file, "mode")
        return [str(mode.value) if isinstance(mode, Constant) else "r" for mode in values]

    def is_refused(self, resource: Resource, sent: Sent) -> bool:
        crossing, always = sent.crossing, sent.payload.always
        if resource.kind == "process":
            return self._is_started(sent)
        family = "pickle" if crossing.serializer in BY_NAME else crossing.serializer
        moment = "task" if always else "start" if family == "pickle" else ""
        return not {crossing.serializer, family, moment}.isdisjoint(resource.refused_by)

    def _is_started(self, sent: Sent) -> bool:
        """A process pickles until it is started, so a worker may be sent its own handle, but not an earlier one."""
        program, crossing = self._program, sent.crossing
        if (len(sent.edges) == 1 and sent.payload.name == "self") or self._is_never_started(crossing):
            return False
        if any(user.op is Op.STORE and sent.edges[-1].label == f".{user.text}" for user in crossing.site.users):
            return False  # the new process has just taken that attribute
        for own in program.discovery.of_subject(sent.value):
            if own.site is crossing.site:
                return any(guard.op is Op.LOOP for site in own.start_sites for guard in site.guards())
            near = self._flow.classes.frame_near
            return any(
                program.order.may_precede(site, near(site.scope, own.frame), crossing) for site in own.start_sites
            )
        return False

    def _is_never_started(self, crossing: Crossing) -> bool:
        """A stand-in, which its owner replaces before starting it."""
        stores = [user for user in crossing.site.users if user.op is Op.STORE]
        return "start" in crossing.boundary.starts and bool(stores) and not crossing.start_sites

    def origin(self, sent: Sent) -> Node:
        """Where the resource is made. A handle and what is taken from it have one origin."""
        value = self.first_handle(sent.value)
        hops = [hop for edge in sent.edges[::-1] if edge.trail for hop in edge.trail.hops()]
        if isinstance(value, Object | Container | Instance) and value.call:
            if value.call.site.op is not Op.FUNCTION:
                return value.call.site
            # A generator whose call was forgotten: the first statement that takes it shows the call.
            taken = [hop.node.assigned for hop in hops if hop.hop in (Hop.BOUND, Hop.STORED, Hop.RETURNED)]
            return next((node for node in reversed(taken) if node.op is Op.CALL), value.call.site)
        made = [hop.node for hop in hops[: len(list(sent.trail.hops())) if sent.trail else 0] if hop.hop is Hop.MADE]
        return made[0] if made else hops[0].node if hops else sent.crossing.site

    def first_handle(self, value: Value) -> Value:
        while (
            isinstance(value, Object) and value.source is not None and self._program.objects.has(value.source, "handle")
        ):
            value = value.source
        return value


def _misnamed(fault: Fault, scope: Scope) -> Misnamed:
    return Misnamed(fault, scope.definition, scope.name)


def _is_declared_global(scope: Scope) -> bool:
    return any(user.op is Op.BIND and user.value for user in scope.definition.users)


def _has_its_name_set(scope: Scope) -> bool:
    """Code that sets `__qualname__` or calls `update_wrapper` makes a local definition findable."""
    bindings = [user for user in scope.definition.users if user.op is Op.BIND]
    users = [user for binding in bindings for read in binding.users for user in read.users]
    return any(
        user.text == "__qualname__" or (user.op is Op.CALL and user.callee.text == "update_wrapper") for user in users
    )


def _takes_name(wrapper: Scope) -> bool:
    """Whether a decorator's inner function gets the name of the function that it replaces."""
    outer = wrapper.enclosing_function
    words = {node.text for op in (Op.NAME, Op.ATTR, Op.STORE) for node in outer.nodes(op)} if outer else set()
    return bool(wrapper.decorators or words & {"wraps", "update_wrapper", "__qualname__"})


def _defines_pickling(program: Program, cls: Class) -> bool:
    return any(program.flow.classes.find(cls, name) for name in ("__getstate__", "__reduce__", "__reduce_ex__"))

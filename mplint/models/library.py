"""Answers the flow engine's questions about libraries from the models."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from mplint.flow.engine import Flow
from mplint.flow.uses import NEAR
from mplint.flow.values import (
    UNKNOWN,
    Argument,
    Call,
    Caller,
    Class,
    Constant,
    Container,
    External,
    Frame,
    Gap,
    Instance,
    Member,
    Object,
    Tensor,
    Term,
    Value,
    Values,
    add,
)
from mplint.ir.facts import Node, Op
from mplint.models.objects import Objects, locate_argument
from mplint.models.paths import Use
from mplint.models.patterns import is_absent
from mplint.models.registry import Registry
from mplint.models.schema import Boundary
from mplint.models.tensors import Tensors

__all__ = ["ASSIGNMENTS", "Models", "is_absent"]

#: The method that an assignment calls. A model sees only the value among its arguments.
ASSIGNMENTS = {Op.SET_ITEM: "__setitem__", Op.STORE: "__setattr__"}
#: Objects that are derived from each other, as in `ds.map(f).map(g)`, that are remembered.
_MAX_SOURCES = 8
#: A type that only an annotation shows is believed for these.
_BELIEVED_TAGS = frozenset({"module", "tokenizer", "options", "random", "process"})


class Models:
    def __init__(self, flow: Flow, registry: Registry) -> None:
        self.flow = flow
        self.registry = registry
        self.objects = Objects(flow, registry)
        self.tensors = Tensors(flow, self.objects)

    def canonical(self, name: str) -> str:
        return self.registry.canonical(name)

    def knows(self, name: str) -> bool:
        return self.registry.knows(name)

    def names(self, key: str) -> frozenset[str]:
        return self.registry.names(key)

    def declared(self, module: Path, name: str) -> str:
        place = f"{module.with_suffix('').as_posix()}/{name}"
        return next((known for known in self.registry.user_names if place.endswith("/" + known.replace(".", "/"))), "")

    def named(self, member: Member) -> str:
        module = self.objects.model(member.owner).acts_as
        return f"{module}.{member.name}" if module else ""

    def kept_as(self, callee: Value, position: int, keyword: str) -> str:
        model = self.registry.object(callee.name) if isinstance(callee, External) else None
        name = keyword or next(iter(model.params[position:]), "") if model else ""
        return name if model and name in model.keeps else ""

    def annotated(self, name: str, annotation: Node) -> Values:
        if name == "torch.Tensor":
            return {Tensor(annotation): None}
        model = self.registry.object(name)
        is_pool = any(name in boundary.of for boundary in self.registry.boundaries)
        if name == "pathlib.Path" or (model and (is_pool or _BELIEVED_TAGS.intersection(model.tags))):
            return {Object(name, self.flow.frames.by_user(annotation)): None}
        return {}

    def is_record(self, owner: Value) -> bool:
        return self.objects.has(owner, "record")

    def call_method(self, owner: Value) -> str:
        return "forward" if self.objects.has(owner, "module") else ""

    def attribute(self, owner: Value, name: str) -> Values:
        objects = self.objects
        if isinstance(owner, Tensor):
            return self.tensors.attribute(owner, name)
        if not isinstance(owner, Object | Instance):
            return {UNKNOWN: None}
        model = objects.model(owner)
        if isinstance(owner, Object) and "options" in model.tags:
            return objects.option(owner, name)
        if isinstance(owner, Object) and "enum" in model.tags and not name.startswith("_"):
            return {Object(model.gives["[]"], owner.call, owner): None}
        if name == "device" and "has a device" in model.tags:
            return {Member(owner, name): None}
        if name in model.params or "namespace" in model.tags:
            return objects.argument(owner, name)
        if isinstance(owner, Object) and "weights" in model.tags and name in ("weight", "bias"):
            return {Tensor(owner.call.site, "leaf", None, owner): None}
        if model.acts_as and not self.registry.object(f"{model.acts_as}.{name}"):
            return {External(f"{model.acts_as}.{name}"): None}
        is_method = name in ("__init__", "forward") or name in model.gives or self._is_modelled_method(owner, name)
        return {Member(owner, name) if isinstance(owner, Object) or (is_method and model.names) else UNKNOWN: None}

    def _is_modelled_method(self, owner: Value, name: str) -> bool:
        if self.objects.has(owner, "module"):
            return name in self.registry.names("module-methods") | self.registry.names("module-generators")
        types = self.objects.types(owner)
        starts = (name in boundary.starts for kind in types for boundary in self.registry.for_call(kind))
        return any(starts) or any(self.registry.for_method(kind, name) for kind in types)

    def item(self, owner: Value, node: Node, frame: Frame) -> Values:
        if isinstance(owner, Tensor):
            return self.tensors.item(owner, node, frame)
        if not isinstance(owner, Object):
            return {}
        model = self.objects.model(owner)
        call = Call(node, frame, ())
        if "[]" in model.gives:
            return self._given(owner, model.gives["[]"], call)
        if "[name]" in model.gives and node.op is Op.ITEM and self._is_name(owner, node.key, frame):
            return self._given(owner, model.gives["[name]"], call)
        return {}

    def _is_name(self, owner: Object, key: Node, frame: Frame) -> bool:
        """Whether the key names a part of the object, as opposed to selecting its data."""
        if key.op is Op.OPAQUE and key.text:
            return True
        if key.op is Op.SLICE or key.op in (Op.OPAQUE, Op.DISPLAY):
            return False
        constants = [value.value for value in self.flow.values(key, frame) if isinstance(value, Constant)]
        return isinstance(constants[0], str) if constants else owner.source is None

    def operate(self, operands: Values, node: Node, frame: Frame) -> Values:
        if node.text == "Divide":
            for operand, trail in operands.items():
                if isinstance(operand, Object) and "/" in self.objects.model(operand).gives:
                    return {operand: trail}
        return self.tensors.computed(operands, node, frame)

    def call(self, callee: Value, call: Call) -> Values:
        found: Values = {}
        if isinstance(callee, External):
            found = self._function(callee.name, call)
        elif isinstance(callee, Member):
            found = self._method(callee.owner, callee.name, call)
        elif isinstance(callee, Object | Instance):
            found = self._method(callee, "()", call)
        elif isinstance(callee, Gap):
            found = self.tensors.unknown_call(call) or self._by_shape(call)
        return found or {UNKNOWN: None}

    def _function(self, name: str, call: Call, source: Value | None = None) -> Values:
        if model := self.registry.object(name):
            made = self.objects.made(name, call, source)
            if name == "functools.lru_cache" and call.arguments and call.arguments[0].node.op is not Op.CONST:
                return {made if call.arguments[0].keyword else Object("functools.cache", call): None}
            is_plain = self.objects.has(made, "unknown as it is") or (
                "archive" in model.tags and not self._opens_archive(made)
            )
            return {} if is_plain else {made: None}
        if name in self.registry.names("counts-cores"):
            return {Term(call.site, call.frame): None}
        if name.startswith("torch."):
            return self.tensors.function(name, call)
        if name in self.registry.names("instantiates") | self.registry.names("locates") and call.arguments:
            return self._configured(call, instantiate=name in self.registry.names("instantiates"))
        return self.tensors.unknown_call(call)

    def _opens_archive(self, made: Object) -> bool:
        """`numpy.load` gives an array, or for an `.npz` file a handle. The file's name or the keys tell which."""
        site = made.call.site
        paths = [str(path.value) for path in self.objects.argument(made, "file") if isinstance(path, Constant)]
        text = " ".join([self.flow.code.text(site), *paths])
        if ".npz" in text or ".npy" in text or len(made.call.arguments) > 1:
            return ".npz" in text
        uses = list(self.flow.uses.of(site, NEAR))
        if any(user.op is Op.ATTR and user.text in ("shape", "ndim", "dtype", "astype") for _, user in uses):
            return False
        return any(
            user.base is holder and isinstance(user.key.value, str)
            for holder, user in uses
            if user.op is Op.ITEM and user.key.op is Op.CONST
        )

    def _configured(self, call: Call, *, instantiate: bool) -> Values:
        """A class that a string names, alone or as the `_target_` of a dict."""
        flow = self.flow
        found: Values = {}
        for config in flow.given(call.arguments[0]):
            names = flow.containers.item(config, "_target_") if isinstance(config, Container) else {config: None}
            for name in names:
                if isinstance(name, Constant) and isinstance(name.value, str):
                    add(found, flow.names.named_by(call.site.module.path, name.value))
        arguments = (*call.arguments[1:], call.arguments[0]._replace(keyword="**"))
        classes: Values = {value: None for value in found if isinstance(value, Class)}
        return flow.calls.apply_each(classes, call._replace(arguments=arguments)) if instantiate else found

    def _method(self, owner: Value, name: str, call: Call) -> Values:
        if isinstance(owner, Tensor):
            return self.tensors.method(owner, name, call)
        model = self.objects.model(owner)
        if model.acts_as:
            return self._function(f"{model.acts_as}.{name}", call, owner)
        if name in model.gives:
            return self._given(owner, model.gives[name], call)
        if "module" in model.tags and name in ("()", "forward"):
            return self.tensors.module_call(owner, call)
        if "module" in model.tags and name in self.registry.names("module-methods"):
            return {owner: None}
        if "module" in model.tags and name in self.registry.names("module-generators"):
            return {Object("torch.nn.Module.parameters", call): None}
        return self.tensors.unknown_call(call) if "tokenizer" in model.tags else {}

    def _given(self, owner: Value, result: str, call: Call) -> Values:
        if result == "self":
            return {owner: None}
        if result == "arguments":
            if len(call.arguments) == 1:
                return self.flow.given(call.arguments[0])
            return {Container("tuple", call, "arguments"): None}
        source, depth = owner, 0
        while isinstance(source, Object) and source.source is not None:
            if source.call.site is call.site or (depth := depth + 1) >= _MAX_SOURCES:
                return {owner: None}
            source = source.source
        return {Object(result, self.flow.frames.finite(call), owner): None}

    def _by_shape(self, call: Call) -> Values:
        """Calls that mean one thing whatever their receiver is."""
        site = call.site
        callee = site.callee if site.op is Op.CALL else site
        if callee.op is Op.ATTR and callee.text == "Process" and site.keyword("target"):
            return {Object("multiprocessing.Process", call, UNKNOWN): None}
        if callee.op is Op.ATTR and callee.text == "keys" and not call.arguments:
            return {Object("dict view", call): None}
        return {}

    def uses(self, callee: Value, call: Call) -> Iterator[tuple[Boundary, Use]]:
        """The boundaries and callbacks that this call is a use of."""
        registry, objects = self.registry, self.objects
        name, source = (callee.name if isinstance(callee, External) else ""), None
        if isinstance(callee, Member) and self.named(callee):
            name, source = self.named(callee), callee.owner
        elif isinstance(callee, Gap) and (shaped := next(iter(self._by_shape(call)), None)):
            name, source = objects.types(shaped)[0], UNKNOWN
        if name:
            made = objects.made(name, call, source) if registry.object(name) else None
            for boundary in registry.for_call(made.type if made else name):
                yield boundary, Use(objects, call, made, boundary.params, boundary.defaults)
        elif isinstance(callee, Member | Object | Instance):
            owner, method = (callee.owner, callee.name) if isinstance(callee, Member) else (callee, "__call__")
            if call.site.op in ASSIGNMENTS:
                method = ASSIGNMENTS[call.site.op]
                call = call._replace(arguments=(Argument("", call.site.assigned, call.frame),))
            for kind in objects.types(owner):
                for boundary in registry.for_call(kind) if method == "__init__" else registry.for_method(kind, method):
                    yield boundary, Use(objects, call, owner, boundary.params, boundary.defaults)

    def uses_by_name(self, call: Call) -> Iterator[tuple[Boundary, Use]]:
        """The same for the models that go by the method's name alone."""
        site, flow = call.site, self.flow
        callee = site.callee if site.op is Op.CALL else site
        for boundary in self.registry.for_call(f"*.{callee.text}") if callee.op is Op.ATTR else ():
            if (boundary.keyword and not site.keyword(boundary.keyword)) or (
                boundary.package and not self._is_used(boundary, site)
            ):
                continue
            if boundary.of:
                pools = flow.arguments.find(call, 0, "")
                subjects: list[Value] = [pool for pool in pools if set(self.objects.types(pool)) & set(boundary.of)]
            else:
                owners = flow.values(callee.base, call.frame) or {UNKNOWN: None}
                subjects = [
                    o for o in owners if not (isinstance(o, Instance) and flow.classes.find(o.cls, callee.text))
                ]
                subjects = [o for o in subjects if not (isinstance(o, External) and boundary.keyword)]
                subjects = subjects if "self" in boundary.sends else subjects[:1]
            yield from ((boundary, Use(self.objects, call, subject, boundary.params)) for subject in subjects)

    def _is_used(self, boundary: Boundary, site: Node) -> bool:
        is_imported = boundary.keyword or site.module.named(boundary.package, Op.IMPORT)
        return bool(is_imported) and not self.flow.code.modules.is_own_package(boundary.package)

    def callbacks(self, callee: Value, call: Call) -> Iterator[tuple[Values, Call]]:
        if isinstance(callee, Object):
            inner = Use(self.objects, call, callee)
            for path in self.objects.model(callee).calls:
                yield inner.at(path), call
        named = self.uses_by_name(call) if call.by is Caller.CODE else ()
        runners = [(boundary, use) for boundary, use in (*self.uses(callee, call), *named) if boundary.runs]
        crossing = [(b, use) for b, use in runners if b not in self.registry.callbacks and use.may_be(b)]
        # Where the arguments make it no boundary, as with a thread backend, the same code runs in place.
        for boundary, use in crossing or [(b, use) for b, use in runners[:1] if use.suits_its_file(b)]:
            yield from use.callbacks(boundary.runs, Caller.WORKER if crossing else Caller.LIBRARY)
        if isinstance(callee, Object) and self.objects.has(callee, "delays"):
            yield self.objects.delayed(callee), call._replace(by=Caller.WORKER)

    def passes_on(self, callee: Value) -> bool:
        if isinstance(callee, Member):
            return self.objects.model(callee.owner).gives.get(callee.name) == "arguments"
        model = self.registry.object(callee.name) if isinstance(callee, External) else None
        return model is not None and bool(
            model.yields or model.wraps or "function" in model.params or "delays" in model.tags
        )

    def has_method(self, name: str) -> bool:
        return name in self.registry.methods

    def keeps_receiver(self, method: str) -> bool:
        return method in self.registry.names("module-methods") or method in self.registry.fluent_methods

    def kept(self, owner: Value) -> Iterator[Argument]:
        model = self.objects.model(owner)
        if isinstance(owner, Object) and model.yields:
            yield from filter(None, [locate_argument(owner.call, model.params, model.yields)])

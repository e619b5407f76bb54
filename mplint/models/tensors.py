"""Which expressions give tensors, and whether those carry an autograd graph."""

from __future__ import annotations

from mplint.flow.engine import Flow
from mplint.flow.values import (
    UNKNOWN,
    Argument,
    Call,
    Caller,
    Constant,
    Container,
    Frame,
    Gap,
    Hop,
    Instance,
    Member,
    Object,
    Tensor,
    Term,
    Trail,
    Value,
    Values,
    add,
    through,
)
from mplint.ir.facts import Node, Op
from mplint.models.objects import Objects
from mplint.models.paths import Use

#: Calling one of these on a name shows that it is an `nn.Module`.
_MODULE_EVIDENCE = frozenset({"eval", "parameters", "state_dict", "load_state_dict", "zero_grad"})


class Tensors:
    def __init__(self, flow: Flow, objects: Objects) -> None:
        self._flow = flow
        self._objects = objects
        self._names = objects.registry.names

    def function(self, name: str, call: Call) -> Values:
        """A call of a function of torch. Empty if it gives no tensor."""
        module, _, function = name.rpartition(".")
        if name == "torch.nn.Parameter":
            return {Tensor(call.site, "" if self._flag(call, "requires_grad") is False else "leaf"): None}
        if function in self._names("fresh-tensors"):
            grad = "leaf" if self._flag(call, "requires_grad") else ""
            return {Tensor(call.site, grad, self._device(call, "")): None}
        if function in self._names("same-tensors") and call.arguments:
            return _tensors(self._flow.given(call.arguments[0])) or {
                Tensor(call.site, "", self._device(call, "")): None
            }
        if function in self._names("graph-tensors") or module in self._names("graph-modules"):
            return self.computed(self._operands(call), call.site, call.frame) or {Tensor(call.site): None}
        return {}

    def attribute(self, owner: Tensor, name: str) -> Values:
        if name in ("data", "grad"):
            return {Tensor(owner.site, "", owner.device): None}
        if name in ("T", "mT") or (owner.grad == "output" and name in self._names("model-outputs")):
            return {owner._replace(grad="graph" if owner.grad else ""): None}
        return {Member(owner, name): None}

    def method(self, owner: Tensor, name: str, call: Call) -> Values:
        """A result with no trail continues the receiver's."""
        if name == "requires_grad_":
            turned_on = not call.arguments or self._flow.constants(call.arguments[0].node, call.frame) == [True]
            return {Tensor(call.site, (owner.grad or "leaf") if turned_on else "", owner.device): None}
        if name in self._names("fresh-tensors"):
            return {Tensor(call.site if owner.grad else owner.site, "", owner.device): None}
        if name in self._names("same-tensors") or (owner.grad == "output" and name in ("to_dict", "to_tuple", "get")):
            device = self._device(call, name) if name in ("to", "cuda", "cpu") else owner.device
            if owner.grad != "leaf" or device is None or owner.device:
                return {owner._replace(device=device): None}
            owner = owner._replace(device=device)
        elif name not in self._names("graph-tensors"):
            return {UNKNOWN: None}
        callee = call.site.callee if call.site.op is Op.CALL else call.site
        trail = self._flow.values(callee, call.frame).get(Member(owner, name))
        return self.computed(add({owner: trail}, self._operands(call)), call.site, call.frame)

    def item(self, owner: Tensor, node: Node, frame: Frame) -> Values:
        if owner.grad in ("", "output") or node.op not in (Op.ITEM, Op.ELEMENT):
            return {owner: None}
        return self.computed({owner: self._flow.values(node.base, frame).get(owner)}, node, frame)

    def computed(self, operands: Values, node: Node, frame: Frame) -> Values:
        """The result of a differentiable operation on these."""
        tensors = _tensors(operands)
        found: Values = {}
        for tensor, trail in tensors.items():
            assert isinstance(tensor, Tensor)
            if tensor.grad:
                result = Tensor(node if tensor.grad == "leaf" else tensor.site, "graph", tensor.device, tensor.module)
                found.setdefault(result, Trail(Hop.COMPUTED, node, frame, trail))
        return found or dict(list(tensors.items())[:1])

    def written_into(self, buffer: Tensor) -> Values:
        """The tensors with a graph that are assigned to parts of a plain one, which then has that graph too."""
        flow, site = self._flow, buffer.site
        found: Values = {}
        if site.op is Op.CALL and site.callee.text in self._names("buffers") and not buffer.grad:
            for write in flow.uses.mutations_of(Call(site, flow.frames.open(site.scope), ())):
                if write.op is Op.SET_ITEM and buffer in flow.values(write.base):
                    frame = flow.frames.open(write.scope)
                    with_grad = self._written_with_grad(write, frame)
                    # A tensor is known by its place alone, so one that a helper makes stands for all its callers'.
                    callers = flow.callers.of(site.scope) if with_grad and write.scope is site.scope else ()
                    if all(self._written_with_grad(write, each) for each in callers):
                        add(found, through(with_grad, Hop.PUT, write, frame))
        return found

    def _written_with_grad(self, write: Node, frame: Frame) -> Values:
        results = self.computed(self._flow.values(write.assigned, frame), write, frame)
        return {value: trail for value, trail in results.items() if isinstance(value, Tensor) and value.grad}

    def computed_weight(self, module: Value) -> Values:
        """The old `weight_norm` keeps a weight that it computes from its parameters, until it is removed."""
        if not isinstance(module, Object) or not self._objects.has(module, "computes its weight"):
            return {}
        return self._output(module.call, "graph", module)

    def module_call(self, module: Value, call: Call, depth: int = 0) -> Values:
        """Calling a module whose `forward` is not in the project."""
        objects = self._objects
        if objects.has(module, "weightless"):
            return self.computed(self._operands(call), call.site, call.frame) or {Tensor(call.site): None}
        if objects.has(module, "runs kept") and depth < 4:
            found: Values = {}
            for construction in objects.constructions(module):
                for layer in Use(objects, construction, None).at("..."):
                    if isinstance(layer, Instance):
                        add(found, self._flow.calls.apply(layer, call))
                    elif isinstance(layer, Object):
                        add(found, self.module_call(layer, call, depth + 1))
            with_grad: Values = {v: trail for v, trail in found.items() if isinstance(v, Tensor) and v.grad}
            return with_grad or {UNKNOWN: None}
        is_annotated = isinstance(module, Object) and module.call.by is Caller.USER and not _makes_module(call.site)
        if objects.has(module, "weights") or is_annotated:
            is_output = is_annotated or objects.has(module, "gives output")
            return self._output(call, "output" if is_output else "graph", module)
        return {UNKNOWN: None}

    def unknown_call(self, call: Call) -> Values:
        """Evidence of a tensor where the callee is not known."""
        site = call.site
        if site.op is not Op.CALL:
            return {}
        callee, kind = site.callee, site.keyword("return_tensors")
        if kind is not None and kind.value == "pt":
            return {Tensor(site): None}
        is_forward = callee.op is Op.ATTR and callee.text == "forward" and callee.base.text not in ("self", "")
        if (is_forward and site.arguments) or (_is_used_as_module(callee) and not _makes_module(site)):
            return self._output(call, "output", None)
        return {}

    def may_be_cuda(self, device: Argument | None) -> bool:
        if device is None:
            return False
        if device.node.op is Op.CALL and device.node.callee.text == "cuda":
            return True
        return any(self.names_cuda(value) for value in self._flow.given(device))

    def names_cuda(self, value: Value) -> bool:
        if isinstance(value, Object) and self._objects.has(value, "device"):
            inner = self._objects.argument(value, "type")
            return any(self.names_cuda(name) for name in inner if not isinstance(name, Object))
        text = value.value if isinstance(value, Constant) else value.site.text if isinstance(value, Term) else ""
        return isinstance(text, str) and text.startswith("cuda")

    def device_of(self, call: Call) -> Argument | None:
        """The device that a call of `.to`, `.cuda` or anything with `device=` names."""
        callee = call.site.callee
        return _device_argument(call, callee.text if callee.op is Op.ATTR else "")

    def _device(self, call: Call, method: str) -> Argument | None:
        device = _device_argument(call, method)
        return device if self.may_be_cuda(device) else None

    def _output(self, call: Call, grad: str, module: Value | None) -> Values:
        return through({Tensor(call.site, grad, None, module): None}, Hop.COMPUTED, call.site, call.frame)

    def _operands(self, call: Call) -> Values:
        found: Values = {}
        for argument in call.arguments:
            if argument.keyword not in ("dim", "device", "dtype", "keepdim") and argument.node.op is not Op.CONST:
                for value, trail in self._flow.given(argument).items():
                    is_listed = isinstance(value, Container) and value.kind in ("list", "tuple")
                    add(found, self._flow.containers.item(value, ...) if is_listed else {value: trail})  # type: ignore[arg-type]
        return {value: trail for value, trail in found.items() if not isinstance(value, Gap)}

    def _flag(self, call: Call, keyword: str) -> object:
        values = [v for a in call.arguments if a.keyword == keyword for v in self._flow.given(a)]
        return values[0].value if len(values) == 1 and isinstance(values[0], Constant) else None


def _device_argument(call: Call, method: str) -> Argument | None:
    if method == "cuda":
        return Argument("", call.site, call.frame)
    return next((a for a in call.arguments if a.keyword == "device" or (method == "to" and not a.keyword)), None)


def _tensors(values: Values) -> Values:
    return {value: trail for value, trail in values.items() if isinstance(value, Tensor)}


def _makes_module(call: Node) -> bool:
    """The callee is used as a class, or its result as a module, whatever its annotation says."""
    holders = [user for user in call.users if user.op in (Op.BIND, Op.STORE)]
    reads = (read for read in call.scope.nodes(Op.ATTR) if read.text in ("__init__", "__name__", "__mro__"))
    if call.callee.dotted and any(read.base.dotted == call.callee.dotted for read in reads):
        return True
    return any(user.text in _MODULE_EVIDENCE for user in call.users) or any(map(_is_used_as_module, holders))


def _is_used_as_module(callee: Node) -> bool:
    name = callee.dotted
    reads = (read for word in _MODULE_EVIDENCE for read in callee.module.named(word, Op.ATTR)) if name else ()
    owner = callee.scope.owner if name.startswith("self.") else None
    return any(read.base.dotted == name and read.scope.is_within(owner or callee.scope) for read in reads)

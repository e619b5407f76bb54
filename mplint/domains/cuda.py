"""Where code uses CUDA, in a worker and in its parent."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.domains.parent_code import calls_before
from mplint.execution.conditions import Assumptions
from mplint.execution.worlds import OLD_LINUX
from mplint.flow.values import Constant, Frame, Hop, Member, Object, Tensor, Trail, Values
from mplint.ir.facts import Literal, Node, Op
from mplint.models.patterns import matches

#: By a trainer's parameter, the arguments that put it on the GPU.
_GPU_CHOICES: dict[str, list[Literal]] = {"accelerator": ["gpu", "cuda", "auto"], "gpus": [1, "<several>"]}
_ON_LINUX = Assumptions(OLD_LINUX)


def may_use_cuda(program: Program) -> bool:
    """A quick test, by words."""
    files = program.code.index.files
    return bool(files("cuda") or (files("device") and (files("Trainer") or files("Accelerator"))))


def worker_uses(program: Program, crossing: Crossing) -> Iterator[tuple[Node, Frame]]:
    code = program.worker_code(crossing)
    probes = program.names("probes-cuda")
    may_be_cuda = functools.partial(_may_be_cuda, given=crossing.in_worker(OLD_LINUX))
    for call, frame in code.nodes(Op.CALL):
        if _touches(program, call, frame, may_be_cuda) and not program.is_call_of(call, frame, *probes):
            yield call, frame
    for dataset in crossing.datasets:
        if isinstance(dataset, Object) and program.objects.has(dataset, "gives tensors on a device"):
            device = program.models.tensors.device_of(dataset.call)
            if device and may_be_cuda(program, program.flow.given(device), device.node):
                yield dataset.call.site, dataset.call.frame
    for item, frame in code.nodes(Op.ITEM):
        if item.base.dotted.startswith("self."):
            tensors = {v: trail for v, trail in program.flow.values(item.base, frame).items() if isinstance(v, Tensor)}
            if any(
                tensor.device and _is_cuda(program, program.flow.given(tensor.device), tensor.device.node)
                for tensor in tensors
            ):
                yield item, frame


def parent_use(program: Program, crossing: Crossing) -> Node | None:
    """Something that initialises CUDA in the parent before the fork."""
    if program.code.index.files("PYTORCH_NVML_BASED_CUDA_CHECK"):
        harmless = program.names("probes-cuda")
    else:
        harmless = frozenset()
    for call, frame in calls_before(program, crossing):
        initialises = _touches(program, call, frame, _is_cuda) and not program.is_call_of(call, frame, *harmless)
        if (initialises or _takes_the_gpu(program, call, frame)) and not program.order.follows_fork(call, crossing):
            return call
    pins_memory = any(isinstance(flag, Constant) and flag.value for flag in crossing.at("pin_memory"))
    return crossing.site if pins_memory and harmless == frozenset() else None


def _takes_the_gpu(program: Program, call: Node, frame: Frame) -> bool:
    """Whether the call makes a trainer that has its model on the GPU by the time its loaders start."""
    objects = program.objects
    if not program.is_call_of(call, frame, *program.names("trainers")):
        return False
    choices = [(made, name) for made in program.flow.values(call, frame) for name in _GPU_CHOICES]
    return any(
        matches(value, _GPU_CHOICES[name])
        for made, name in choices
        if name in objects.model(made).params
        for value in objects.argument(made, name)
    )


def _touches(program: Program, call: Node, frame: Frame, is_cuda: Callable[[Program, Values, Node], bool]) -> bool:
    callee = call.callee
    if callee.text in program.models.registry.words("touches-cuda"):
        return program.is_call_of(call, frame, *program.names("touches-cuda"))
    if callee.text not in ("cuda", "to") and not call.keyword("device"):
        return False
    if callee.imported_as in ("partial", "dict"):
        return False  # it only keeps the name
    if program.flow.calls.callees(call, frame):
        return False  # the project's own code, which is read in its turn
    device = program.models.tensors.device_of(program.flow.frames.call(call, frame))
    return device is not None and is_cuda(program, program.flow.given(device), device.node)


def _is_cuda(program: Program, devices: Values, node: Node, given: Assumptions = _ON_LINUX) -> bool:
    if node.op is Op.CALL and node.callee.text == "cuda":
        return True
    allows = program.conditions.allows_trail
    for device, trail in devices.items():
        if program.models.tensors.names_cuda(device) and allows(trail, given):
            if not isinstance(device, Object):
                return True
            names = program.objects.argument(device, "type")
            plain: Values = {name: trail for name, trail in names.items() if not isinstance(name, Object)}
            return _is_cuda(program, plain, node, given)
    return False


def _may_be_cuda(program: Program, devices: Values, node: Node, given: Assumptions) -> bool:
    """The device that a framework has chosen is a GPU if the parent uses one, but is no evidence that it does."""
    return _is_cuda(program, devices, node, given) or any(
        isinstance(device, Member)
        and device.name == "device"
        and program.objects.has(device.owner, "has a device")
        and not _is_read_before_the_move(program, device, trail, node)
        for device, trail in devices.items()
    )


def _is_read_before_the_move(program: Program, device: Member, trail: Trail | None, node: Node) -> bool:
    """A module's `device` is the CPU until its trainer has set it up."""
    hops = [hop.node for hop in trail.hops() if hop.hop in (Hop.PASSED, Hop.BOUND, Hop.STORED)] if trail else []
    reads = [part for hop in (*hops, node) for part in (hop, *hop.parts[-1:]) if part.op is Op.ATTR]
    early = {"__init__", *program.names("setup-hooks")}
    is_own = (read.text == device.name and read.scope.name in early for read in reads)
    return program.objects.has(device.owner, "has hooks") and any(is_own)

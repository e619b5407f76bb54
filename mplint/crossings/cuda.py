"""Where code uses CUDA, in a worker and in its parent."""

from __future__ import annotations

from collections.abc import Iterator

from mplint.crossings.conditions import Assumptions
from mplint.crossings.crossing import Crossing
from mplint.crossings.parent_code import calls_before
from mplint.crossings.program import Program
from mplint.crossings.worlds import OLD_LINUX
from mplint.flow.values import Constant, Frame, Object, Tensor, Values
from mplint.syntax.facts import Node, Op


def worker_uses(program: Program, crossing: Crossing) -> Iterator[tuple[Node, Frame]]:
    code = program.worker_code(crossing)
    probes = program.names("probes-cuda")
    for call, frame in code.nodes(Op.CALL):
        if _touches(program, call, frame) and not program.is_call_of(call, frame, *probes):
            yield call, frame
    for dataset in crossing.datasets:
        if isinstance(dataset, Object) and program.objects.has(dataset, "gives tensors on a device"):
            device = program.models.tensors.device_of(dataset.call)
            if device and _is_cuda(program, program.flow.given(device), device.node):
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
        initialises = _touches(program, call, frame) and not program.is_call_of(call, frame, *harmless)
        if initialises and not program.order.follows_fork(call, crossing):
            return call
    pins_memory = any(isinstance(flag, Constant) and flag.value for flag in crossing.at("pin_memory"))
    return crossing.site if pins_memory and harmless == frozenset() else None


def _touches(program: Program, call: Node, frame: Frame) -> bool:
    callee = call.callee
    if callee.text in program.models.registry.words("touches-cuda"):
        return program.is_call_of(call, frame, *program.names("touches-cuda"))
    if callee.text not in ("cuda", "to") and not call.keyword("device"):
        return False
    if program.flow.calls.callees(call, frame):
        return False  # the project's own code, which is read in its turn
    device = program.models.tensors.device_of(program.flow.frames.call(call, frame))
    return device is not None and _is_cuda(program, program.flow.given(device), device.node)


def _is_cuda(program: Program, devices: Values, node: Node) -> bool:
    if node.op is Op.CALL and node.callee.text == "cuda":
        return True
    allows = program.conditions.allows_trail
    for device, trail in devices.items():
        if program.models.tensors.names_cuda(device) and allows(trail, Assumptions(OLD_LINUX)):
            if not isinstance(device, Object):
                return True
            names = program.objects.argument(device, "type")
            return _is_cuda(
                program, {name: trail for name, trail in names.items() if not isinstance(name, Object)}, node
            )
    return False

"""Whether a tensor really has a graph: grad must be on where it is computed, and the weights trainable."""

from __future__ import annotations

from mplint.crossings.program import Program
from mplint.execution.climbing import Climb, Rung, calls_into
from mplint.flow.values import Call, Caller, Class, Frame, Hop, Instance, Tensor, Trail, creation
from mplint.ir.facts import Node, Op, Scope

_FREEZING_DEPTH = 2
_MAX_CALLERS_DEPTH = 8


class Autograd:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._flow = program.flow

    def has_grad(self, tensor: Tensor, trail: Trail | None) -> bool:
        hops = list(trail.hops()) if trail else []
        if any(_is_detached_in_place(hop.node) for hop in hops):
            return False
        computed = [hop for hop in hops if hop.hop is Hop.COMPUTED]
        return all(self._is_enabled(hop.node, hop.frame) for hop in computed) and not self._is_frozen(tensor, hops)

    def _is_enabled(self, node: Node, frame: Frame) -> bool:
        """Whether grad is on along some way to the node. A framework turns it off for some of its hooks."""
        hooks = self._program.names("no-grad-hooks")

        def callers(step: Rung) -> list[Call]:
            calls = calls_into(self._flow, step.frame)
            return [call for call in calls if call.by is Caller.CODE or step.site.scope.name not in hooks]

        def passes(step: Rung) -> bool:
            is_hook = step.site.scope.name in hooks and not callers(step)
            return not is_hook and not self._is_turned_off(step.site, step.frame)

        return Climb(callers, passes, most_height=_MAX_CALLERS_DEPTH).reaches_top(node, frame)

    def _is_turned_off(self, node: Node, frame: Frame) -> bool:
        scope = node.scope
        statements = (call for outer in (scope, scope.module.top) for call in outer.nodes(Op.CALL) if not call.users)
        switches = [
            *(guard.operand for guard in node.guards() if guard.op is Op.WITH),
            *(call for call in statements if call.callee.text == "set_grad_enabled"),
            *(call.callee for call in scope.decorators),
        ]
        return any(self._disables(switch, frame) for switch in switches)

    def _disables(self, manager: Node, frame: Frame, depth: int = 8) -> bool:
        """Anything that may turn grad off counts, such as `no_grad() if frozen else nullcontext()`."""
        program = self._program
        sources = manager.parts if depth and manager.op in (Op.CHOOSE, Op.BIND, Op.NAME) else ()
        if any(self._disables(part, frame, depth - 1) for part in sources):
            return True
        callee = manager.callee if manager.op is Op.CALL else manager
        for value in self._flow.values(callee, frame):
            if program.is_named(value, *program.names("no-grad")):
                return True
            if program.is_named(value, *program.names("grad-switch")) and manager.arguments:
                return self._flow.constants(manager.arguments[0], frame) != [True]
        # A context manager or decorator of the project's own.
        entered = (
            self._flow.calls.callees(manager, self._flow.frames.of(manager.scope, frame))
            if manager.op is Op.CALL
            else ()
        )
        words = {name.rpartition(".")[2] for name in program.names("no-grad")}
        inner = [scope for frame in entered for scope in frame.scope.walk()]
        return any(read.text in words for scope in inner for read in scope.nodes(Op.ATTR))

    def _is_frozen(self, tensor: Tensor, hops: list[Trail]) -> bool:
        """Whether any code that handles the module turns `requires_grad` off."""
        frames = [hop.frame for hop in hops]
        made = creation(tensor.module) if tensor.module else None
        frames += [made.frame] if made else []
        scopes: dict[Scope, None] = {}
        seen: set[Frame] = set()
        for frame in frames:
            if frame not in seen:
                seen.add(frame)
                scopes[frame.scope] = None
                frames += [frame.call.frame] if frame.call else []
                if isinstance(frame.receiver, Instance):
                    frames += [frame.receiver.call.frame] if frame.receiver.call else []
                # A work limit can leave a method's frame without its receiver.
                owner = frame.scope.owner and Class(frame.scope.owner, None)
                cls = frame.receiver.cls if isinstance(frame.receiver, Instance) else owner
                if constructor := cls and self._flow.classes.method(cls, "__init__"):
                    scopes[constructor] = None
        return any(map(self._freezes, scopes))

    def _freezes(self, scope: Scope, depth: int = 0) -> bool:
        """Whether the code, or a function that it calls, turns `requires_grad` off."""
        if any(store.text == "requires_grad" and store.assigned.value is not True for store in scope.nodes(Op.STORE)):
            return True
        flow = self._flow
        for call in scope.nodes(Op.CALL):
            name = call.callee.text
            if name == "requires_grad_" and call.arguments and call.arguments[-1].value is not True:
                return True
            if name in self._program.names("freezes"):
                return True
            if depth < _FREEZING_DEPTH and any(map(flow.code.index.files, ("requires_grad", "requires_grad_"))):
                with flow.solver.glancing():
                    entered = [frame.scope for frame in flow.calls.callees(call, flow.frames.open(scope))]
                if any(self._freezes(inner, depth + 1) for inner in entered if inner.name != "__init__"):
                    return True
        return False

    def may_backpropagate(self, store: Node) -> bool:
        """Whether something may call `backward` through what this store keeps."""
        flow = self._flow
        if not flow.code.index.files("backward") and not flow.code.index.files("training_step"):
            return False
        if store.op is not Op.STORE:
            return True
        owner = store.scope.owner
        reads = [
            read
            for module in flow.search.members(store, store.text, [owner] if owner else [])
            for read in module.named(store.text, Op.ATTR)
        ]
        return any(read.scope.name not in ("__getitem__", "__len__", "__iter__") for read in reads)


def _is_detached_in_place(binding: Node) -> bool:
    return binding.op is Op.BIND and any(user.text == "detach_" for read in binding.users for user in read.users)

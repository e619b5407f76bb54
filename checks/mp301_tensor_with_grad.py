"""A tensor with grad is stored on a dataset, or otherwise sent to another process.

## Why it fails
Autograd does not cross processes: `Cowardly refusing to serialize non-leaf tensor which requires_grad`. A
model's output has a graph even after `eval()`. A dataset that points back at its trainer takes the trainer's last loss
along, so the run fails only once training has begun. The default `collate_fn` refuses any tensor that requires grad.

## Not reported
Tensors computed under `no_grad` or `inference_mode`, or by a frozen module; detached tensors; parameters and
whole modules; plain pickle, dill and cloudpickle, which accept a graph.

## Fix
Where a dataset reaches the tensor through an attribute that workers never read, `__getstate__` leaves that attribute
out. Otherwise adds `.detach()`, but only if nothing back-propagates through the stored tensor. If something does, only
the pickled copy is detached (unsafe). A tensor that is not stored is detached where it is returned or sent; a
container is computed under `torch.no_grad()`.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.crossings.sent import Sent, is_write
from mplint.domains.autograd import Autograd
from mplint.domains.tensor_hints import fix_hints
from mplint.flow.values import Tensor
from mplint.ir.facts import Node


def check(program: Program) -> Iterator[Finding]:
    reported: set[Node] = set()
    for tensor, sent in program.sent(
        lambda value: value if isinstance(value, Tensor) and value.grad else None, "pickle"
    ):
        crossing = sent.crossing
        is_collated = sent.payload.name == "batch" and not crossing.is_given(crossing.boundary.collate)
        if tensor.grad == "leaf" and not (is_collated and crossing.is_batched):
            continue
        store = _nearest_store(sent)
        if (store or tensor.site not in reported) and Autograd(program).has_grad(tensor, sent.trail):
            reported.add(tensor.site)
            at = store or tensor.site
            yield program.traces.sent(
                sent,
                at,
                "a tensor with grad",
                "cannot be collated" if is_collated else "cannot be sent",
                advice="compute it under `torch.no_grad()`, store `.detach()` of it, or leave it out of `__getstate__`",
                **fix_hints(program, sent, tensor, at),
            )


def _nearest_store(sent: Sent) -> Node | None:
    for edge in sent.edges[::-1]:
        if writes := [hop.node for hop in edge.trail.hops() if is_write(hop)] if edge.trail else []:
            return writes[0]
    return None

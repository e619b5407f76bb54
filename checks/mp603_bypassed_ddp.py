"""A training step calls the module inside `DistributedDataParallel` directly.

## Why it fails
The wrapper averages the gradients only after a forward pass that went through it. A step that calls `model.module`,
one of its methods, the module under its old name or accelerate's `unwrap_model(model)` skips that. Nothing is raised:
each rank trains a model of its own on its part of the data, and the checkpoint holds rank 0's.

## Not reported
Calls under `no_grad`, or whose result reaches no `backward`; gradients taken in evaluation;
steps that also call the wrapper; a module that only supplies the input of another, as a teacher does; programs that
`all_reduce` their gradients themselves.

## Fix
None: a method has to move into `forward` first.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.replicas import Replicas

SEVERITY = "silent"


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for call, wrapping, backward in Replicas(program).bypasses():
        yield traces.finding(
            call,
            f"{traces.quote(call.callee)} goes around `DistributedDataParallel` ({traces.place(wrapping)}), "
            "so the ranks never average their gradients",
            advice="call the wrapper itself, and let its `forward` call the method",
            fails="with two or more ranks",
            notes=[(wrapping, "the module is wrapped here"), (backward, "the result is backpropagated here")],
        )

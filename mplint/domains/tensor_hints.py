"""What the codemod for a tensor with grad needs to know from other files."""

from __future__ import annotations

from typing import Any

from mplint.crossings.program import Program
from mplint.crossings.sent import Sent
from mplint.domains.autograd import Autograd
from mplint.flow.values import Instance, Tensor
from mplint.ir.facts import Node, Op
from mplint.map.summary import ATTRIBUTES


def fix_hints(program: Program, sent: Sent, tensor: Tensor, at: Node) -> dict[str, Any]:
    is_store = at.op in (Op.STORE, Op.SET_ITEM) or at is not tensor.site
    stored = at.assigned if is_store else at
    span = program.code.span(stored)
    values = program.flow.values(stored)
    return {
        "backward": Autograd(program).may_backpropagate(at) if is_store else False,
        "is_tensor": bool(values) and all(isinstance(value, Tensor) and value.grad != "output" for value in values),
        "value": [span.start.row, span.start.column, span.end.row, span.end.column],
        "back_reference": _back_reference(program, sent),
    }


def _back_reference(program: Program, sent: Sent) -> dict[str, Any] | None:
    """The dataset's attribute that leads to another object, which holds the tensor."""
    for edge in sent.edges:
        holder = edge.holder
        if isinstance(holder, Instance) and isinstance(edge.value, Instance) and program.objects.has(holder, "dataset"):
            attribute = edge.label.removeprefix(".")
            reads = program.worker_code(sent.crossing).nodes(Op.ATTR)
            span = program.code.span(holder.cls.scope.definition)
            return {
                "path": str(span.path),
                "class_row": span.start.row,
                "class_name": holder.cls.scope.name,
                "attribute": attribute,
                "read_by_worker": any(read.text == attribute for read, _ in reads)
                or _is_read_by_subclass(program, holder, attribute),
            }
    return None


def _is_read_by_subclass(program: Program, dataset: Instance, attribute: str) -> bool:
    """A subclass inherits the fix, and its item methods may need the attribute."""
    classes = program.flow.classes
    methods = [m for cls in classes.descendants(dataset.cls.scope, attribute, ATTRIBUTES) for m in cls.scope.walk()]
    return any(read.text == attribute for method in methods for read in method.nodes(Op.ATTR))

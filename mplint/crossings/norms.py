"""A weight norm or a parametrization keeps a module from crossing only until it is removed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mplint.flow.uses import calls_of
from mplint.flow.values import Value
from mplint.ir.facts import Op

if TYPE_CHECKING:
    from mplint.crossings.crossing import Crossing
    from mplint.crossings.program import Program


def may_be_undone(program: Program, module: Value, crossing: Crossing) -> bool:
    """Whether the parent can have removed a norm by the time of the crossing. Which one is rarely plain."""
    if not program.objects.has(module, "undone by a call"):
        return False
    flow, code = program.flow, program.code
    for word in sorted(program.names("undoes-norm")):
        for user in code.each(code.map.where(word)):
            for read in (*user.named(word, Op.NAME), *user.named(word, Op.ATTR)):
                for site in calls_of(read) or [read]:  # `model.apply(remove_weight_norm)` has no call of its own
                    if program.order.may_precede(site, flow.frames.open(site.scope), crossing):
                        return True
    return False

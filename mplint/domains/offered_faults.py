"""Streams and exceptions that a library offers for workers, where the package shows no use of them."""

from __future__ import annotations

from collections.abc import Iterator

from mplint.crossings.crossing import Crossing
from mplint.crossings.offers import is_public
from mplint.crossings.program import Program
from mplint.domains.results import Raised
from mplint.flow.values import Class, Instance, Value
from mplint.ir.facts import Op
from mplint.map.summary import Mark

_PICKLING_HOOKS = ("__reduce__", "__reduce_ex__")


def is_offered_stream(program: Program, loader: Crossing, dataset: Value) -> bool:
    """Whether a public dataset reads its files itself, so that nothing which a user passes in can shard it."""
    # One that the package makes itself, and gives to no loader, is read in place.
    if not isinstance(dataset, Instance) or dataset.call or not is_public(program, dataset.cls.scope):
        return False
    flow, code = program.flow, program.worker_code(loader)
    # Outside a dataset, the call belongs to a helper or a `worker_init_fn` that may be this one's.
    owners = (call.scope.owner for call in program.references.calls(program.names("worker-info")))
    if not all(owner and program.objects.has(Instance(Class(owner, None), None), "dataset") for owner in owners):
        return False
    with flow.solver.glancing():
        made = [value for call, frame in code.nodes(Op.CALL) for value in flow.values(call, frame)]
    return any(program.objects.has(value, "handle") for value in made)


def offered_exceptions(program: Program) -> Iterator[tuple[Raised, Class]]:
    """Public exceptions that the package raises, each with a relative that it has made picklable."""
    code, classes = program.code, program.flow.classes
    if not code.modules.is_installable:
        return
    paths = {path: None for hook in _PICKLING_HOOKS for path in code.map.where(hook, Mark.FUNCTION)}
    for module in code.each(code.index.containing(paths, "Error):", "Exception):", "Error,", "Exception,")):
        defined = [Class(scope, None) for scope in module.top.children if scope.kind == "class"]
        errors = [cls for cls in defined if _is_exception(program, cls)]
        model = next((cls for cls in errors if any(hook in cls.scope.names for hook in _PICKLING_HOOKS)), None)
        for cls in errors if model else ():
            if is_public(program, cls.scope) and classes.find(cls, "__init__"):
                calls = [made.call for made in program.flow.callers.instances(cls.scope) if made.call]
                yield from ((Raised(cls, call.site, call.frame), model) for call in calls[:1] if model)


def _is_exception(program: Program, cls: Class) -> bool:
    bases = program.flow.classes.library_bases(cls)
    return any(base.startswith("builtins.") and base.endswith(("Error", "Exception")) for base in bases)

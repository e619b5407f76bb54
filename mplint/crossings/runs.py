"""A project holds many programs, each test among them. What happens in one does not reach another's crossing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from mplint.flow.values import Constant, Trail
from mplint.ir.facts import Module, Node, Scope

if TYPE_CHECKING:
    from mplint.crossings.crossing import Crossing
    from mplint.crossings.program import Program


def is_test(program: Program, module: Module) -> bool:
    """Whether pytest or unittest runs the file. Many a `test_model.py` is a script that evaluates a model."""
    path, index = module.path, program.code.index
    if any(index.mentions(path, word) for word in ("pytest", "unittest")):
        imported = {dotted.partition(".")[0] for dotted, _ in program.code.map.imports(path)}
        if not imported.isdisjoint(("pytest", "unittest")):
            return True
    is_collected = path.stem.startswith("test_") or path.stem.endswith("_test")
    tests = [scope for scope in module.top.children if is_collected and scope.name.startswith(("test_", "Test"))]
    return (
        bool(tests)
        and not any(read.users for scope in tests for read in scope.definition.users)
        and not index.mentions(path, "__main__")
    )


def share_a_run(program: Program, crossing: Crossing, trails: Iterable[Trail | None]) -> bool:
    """Whether one run can take these ways and give the crossing its workers."""
    nodes = [hop.node for trail in trails if trail for hop in trail.hops()]
    tests = {module for module in {node.module for node in nodes} if is_test(program, module)}
    if tests and not (_asks_for_workers(crossing) and _leads_there(program, crossing, tests, nodes)):
        return False
    nodes += [crossing.site, *(call.site for call in crossing.frame.calls())]
    return len({_only_run(program, node) for node in nodes} - {None}) < 2


def _leads_there(program: Program, crossing: Crossing, tests: set[Module], nodes: list[Node]) -> bool:
    """Whether the test that makes a value is seen to get to a boundary outside the tests."""
    if is_test(program, crossing.site.module):
        return True
    above = {scope for ancestry in program.order.ancestries(crossing) for scope in ancestry.sites}
    runs = {_only_run(program, node) for node in nodes if node.module in tests} - {None}
    return runs <= above if runs else any(scope.module in tests for scope in above)


def _only_run(program: Program, node: Node) -> Scope | None:
    """The test or the script that the node belongs to, if nothing else can run it."""
    scope = node.scope
    while scope.enclosing_function:
        scope = scope.enclosing_function
    if scope.is_function:
        return scope if scope.name.startswith("test") and is_test(program, scope.module) else None
    return scope if scope.kind == "module" and program.order.under_main_guard(node) else None


def _asks_for_workers(crossing: Crossing) -> bool:
    """A test has no user to choose a count, or to put its dataset in a loader."""
    if crossing.is_presumed or not crossing.boundary.datasets:
        return not crossing.is_presumed
    return any(isinstance(count, Constant) and count.value for count in crossing.count_values)

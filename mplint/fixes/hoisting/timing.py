"""Whether a variable holds, at some point, the value that a closure would read later.

A closure reads a variable when it runs; `partial` reads it once, when it is made.
"""

from __future__ import annotations

import math
import re

import libcst as cst

from mplint.fixes.editing.nodes import assignment, calls_in, dotted, last_name
from mplint.fixes.editing.scopes import Mention, Variable, children, descendants
from mplint.fixes.editing.statement import Statement

_LOOPS = cst.For | cst.While
_POOL_METHODS = frozenset(
    {"map", "starmap", "imap", "imap_unordered", "map_async", "starmap_async", "apply", "apply_async", "submit"}
)
_POOL = re.compile(r"pool|exec", re.IGNORECASE)
_KEEPERS = frozenset({"append", "add", "insert", "extend", "put", "setdefault", "update", "setattr", "iter"})


class Timing:
    def __init__(self, statement: Statement, boundary: int | None = None) -> None:
        """`boundary` is the offset of the call that sends the closure, if that is in this file."""
        self._statement, self._boundary = statement, boundary

    def keeps_value(self, variable: Variable, site: cst.CSTNode, until: float) -> bool:
        """Whether nothing rebinds the variable between `site` and the offset `until`."""
        return not any(self._may_follow(write, site, until) for write in variable.writes)

    def last_needed(self, use: cst.CSTNode) -> float:
        """The offset by which the function at `use` has been run or sent away; infinity if it may be kept."""
        statement = self._statement
        parent = statement.parent(use)
        if isinstance(parent, cst.Call):
            return math.inf if self._runs_lazily(use) else statement.range(parent)[1]
        call = statement.parent(parent)
        if not isinstance(parent, cst.Arg) or not isinstance(call, cst.Call):
            return math.inf
        name = last_name(call)
        if name in ("process_map", "spawn", "run_in_executor") or (name in _POOL_METHODS and self._is_on_pool(call)):
            return statement.range(call)[1]
        if name.endswith("Process"):
            return self._started_by(call)
        return self._iterated_by(call) if name.endswith("Loader") else math.inf

    def _runs_lazily(self, use: cst.CSTNode) -> bool:
        """Whether calling the function may leave some of its code to run later."""
        statement = self._statement
        writes = statement.names.variable(use).writes if isinstance(use, cst.Name) else []
        lazy = cst.Yield | cst.Asynchronous | cst.GeneratorExp | cst.Lambda | cst.FunctionDef
        definitions = [statement.line_of(write.node) for write in writes] or [use]
        return any(sum(isinstance(node, lazy) for node in descendants(line)) > 1 for line in definitions)

    def _is_on_pool(self, call: cst.Call) -> bool:
        start, end = self._statement.range(call.func)
        at_boundary = self._boundary is not None and start <= self._boundary < end
        return at_boundary or bool(_POOL.search(dotted(call.func)))

    def _started_by(self, call: cst.Call) -> float:
        statement = self._statement
        parent = statement.parent(call)
        if isinstance(parent, cst.Attribute) and parent.attr.value == "start":
            return statement.range(parent)[1]
        if (pair := assignment(parent)) and dotted(pair[0]):
            block = statement.block_of(call)
            for later in block[block.index(statement.line_of(call)) + 1 :]:
                starts = any(dotted(inner.func) == f"{dotted(pair[0])}.start" for inner in calls_in(later))
                if starts and isinstance(later, cst.SimpleStatementLine):
                    return statement.range(later)[1]
        return math.inf

    def _iterated_by(self, call: cst.Call) -> float:
        statement = self._statement
        pair = assignment(statement.parent(call))
        uses: list[cst.CSTNode] = [call]
        if pair and isinstance(pair[0], cst.Name):
            reads = statement.names.variable(pair[0]).reads
            if any(self._is_deferred(read, statement.names.scope_of[call].node) for read in reads):
                return math.inf
            uses = [read.node for read in reads]
        block, start = statement.parent(statement.line_of(call)), statement.range(call)[0]
        for use in uses:
            if not statement.contains(block, use) or statement.range(use)[0] < start or not self._is_used_up(use):
                return math.inf
        return max((self._end_in(block, use) for use in uses), default=math.inf)

    def _is_used_up(self, loader: cst.CSTNode) -> bool:
        parent = self._statement.parent(loader)
        if not isinstance(parent, cst.Arg):
            return isinstance(parent, cst.For | cst.CompFor | cst.Attribute)
        call = self._statement.parent(parent)
        if last_name(call) in ("enumerate", "zip", "tqdm"):
            return self._is_used_up(call)
        return last_name(call) not in _KEEPERS and not last_name(call)[:1].isupper()

    def _end_in(self, block: cst.CSTNode, node: cst.CSTNode) -> int:
        statement = self._statement
        line = next(outer for outer in statement.ancestors(node) if statement.parent(outer) is block)
        return statement.range(line)[1]

    def needed_until(self, site: cst.CSTNode, uses: list[Mention]) -> float:
        """`last_needed` for a function that is given a name at `site`."""
        statement = self._statement
        block, scope = statement.parent(statement.line_of(site)), statement.names.scope_of[site]
        end = 0.0
        for use in uses:
            if self._is_deferred(use, scope.node) or not statement.contains(block, use.node):
                return math.inf
            end = max(end, self.last_needed(use.node))
            for outer in statement.ancestors(use.node):
                if outer is block:
                    break
                if isinstance(outer, _LOOPS | cst.BaseComp):
                    end = max(end, statement.range(outer)[1])
        return end

    @staticmethod
    def _is_deferred(mention: Mention, owner: cst.CSTNode) -> bool:
        """Whether the mention is in a function nested in `owner`, and so may run at any time."""
        return next(scope for scope in mention.scope.chain() if scope.kind != "comprehension").node is not owner

    def _may_follow(self, write: Mention, site: cst.CSTNode, until: float) -> bool:
        statement, owner = self._statement, write.variable.scope
        if write.role == "parameter":
            return False
        if owner.kind == "comprehension":
            return until > statement.range(owner.node)[1]
        if self._is_deferred(write, owner.node):
            return True
        line = statement.line_of(write.node)
        in_header = not isinstance(line, cst.SimpleStatementLine) or write.role == "bind"
        moment = statement.range(write.node if in_header else line)[1] + 0.5
        if until < math.inf:
            return statement.range(site)[0] < moment < until
        if line is statement.line_of(site) and not in_header:
            return True
        in_try = statement.enclosing(site, cst.Try) is not None
        for outer in statement.ancestors(site):
            if outer is owner.node:
                break
            if isinstance(outer, _LOOPS) and statement.contains(outer, write.node):
                return True
            if isinstance(outer, cst.IndentedBlock | cst.Try) and statement.contains(outer, write.node):
                inner = next(node for node in statement.ancestors(site) if statement.parent(node) is outer)
                # A later branch of the same `if` is no threat, but the body under the site's own header is.
                is_reachable = inner is statement.line_of(site) or not statement.contains(inner, write.node)
                if is_reachable and moment > statement.range(site)[0]:
                    return True
            if isinstance(outer, cst.IndentedBlock) and not in_try and _leaves_function(outer):
                return False
        return False

    def is_bound(self, variable: Variable, site: cst.CSTNode) -> bool:
        """Whether the variable has a value on every path to `site`."""
        statement = self._statement
        if any(
            write.role == "delete" and statement.range(write.node) < statement.range(site) for write in variable.writes
        ):
            return False
        if variable.scope.kind == "comprehension" or any(write.role == "parameter" for write in variable.writes):
            return True
        inner = site
        for outer in statement.ancestors(statement.parent(site)):
            if outer is variable.scope.node:
                break
            if isinstance(outer, cst.IndentedBlock | cst.SimpleStatementLine):
                earlier = list(children(outer))
                if any(self._proves(node, variable) for node in earlier[: earlier.index(inner)]):
                    return True
            elif inner is getattr(outer, "body", None) or isinstance(inner, cst.Else):
                header = [child for child in children(outer) if statement.range(child) < statement.range(inner)]
                skipped = cst.IndentedBlock | cst.ExceptHandler
                if any(self._proves(node, variable) for node in header if not isinstance(node, skipped)):
                    return True
                if isinstance(outer, cst.Try) and isinstance(inner, cst.Else) and self._proves(outer.body, variable):
                    return True
            inner = outer
        return False

    def _proves(self, node: cst.CSTNode | None, variable: Variable) -> bool:
        """Whether the variable is bound whenever control gets past `node`. Reading it is proof too."""
        match node:
            case None | cst.Lambda() | cst.Del() | cst.AnnAssign(value=None) | cst.Match() | cst.BaseComp():
                return False
            case cst.Return() | cst.Raise() | cst.Continue() | cst.Break():
                return True
            case cst.Name():
                return any(mention.node is node and mention.role != "declare" for mention in variable.mentions)
            case cst.FunctionDef() | cst.ClassDef():
                return self._proves(node.name, variable)
            case cst.If() | cst.IfExp():
                branches = self._proves(node.body, variable) and self._proves(node.orelse, variable)
                return branches or self._proves(node.test, variable)
            case cst.For(iter=head) | cst.While(test=head) | cst.BooleanOperation(left=head):
                return self._proves(head, variable)
            case cst.Try() | cst.TryStar():
                normal = self._proves(node.body, variable) or self._proves(node.orelse, variable)
                handled = all(self._proves(handler.body, variable) for handler in node.handlers)
                return (normal and handled) or self._proves(node.finalbody, variable)
        return any(self._proves(child, variable) for child in children(node))


def _leaves_function(block: cst.IndentedBlock) -> bool:
    last = block.body[-1]
    returns = isinstance(last, cst.SimpleStatementLine) and isinstance(last.body[-1], cst.Return | cst.Raise)
    return returns and not any(isinstance(node, cst.Break | cst.Continue) for node in descendants(block))

"""What a nested function or lambda takes from the code around it, and which of its siblings must move with it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import libcst as cst

from mplint.fixes.editing.draft import Draft
from mplint.fixes.editing.imports import import_of
from mplint.fixes.editing.nodes import assignment, is_constant, last_name, only_small
from mplint.fixes.editing.rewrite import DeclinedError
from mplint.fixes.editing.scopes import Mention, Variable, descendants, parameters

Function = cst.FunctionDef | cst.Lambda

# These keep no state and pass any arguments on, so they can stay on a function that gains parameters.
_NEUTRAL_DECORATORS = frozenset(
    {"no_grad", "inference_mode", "enable_grad", "autocast", "contextmanager", "asynccontextmanager"}
)
_REGISTERS = re.compile(r"register|route|command|hook|listen|subscribe|connect|fixture|^on(_|$)")


@dataclass(eq=False)
class Closure:
    node: Function
    #: The variable that a `def` or `name = lambda` binds.
    variable: Variable | None
    #: Whether it has decorators that cannot simply move with it.
    is_wrapped: bool = False
    #: The argument of `functools.wraps`, if that is its one decorator.
    wraps: cst.BaseExpression | None = None
    #: Parameters whose defaults must still be evaluated at the old place.
    local_defaults: list[cst.Param] = field(default_factory=list)
    captures: list[Variable] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    #: Mentions of the functions that move, itself included.
    references: list[tuple[Mention, Closure]] = field(default_factory=list)

    @property
    def needs_own_site(self) -> bool:
        """Whether part of its header has to be evaluated where it stands."""
        return bool(self.local_defaults or self.wraps)


class Group:
    """A function and the sibling functions that it needs."""

    def __init__(self, draft: Draft, node: Function) -> None:
        self._draft, self._statement = draft, draft.statement
        scope = self._statement.names.scope_of[node]
        # Workers skip the guard, so its variables are as good as locals.
        self._guard_is_local = self._statement.is_guard and not scope.is_in_function
        self.root = self._closure(node)
        self.members = [self.root]
        for member in self.members:  # grows as siblings are found
            self._collect(member)
        for _ in self.members:
            for member in self.members:
                inherited = [variable for _, other in member.references for variable in other.captures]
                member.captures = list(dict.fromkeys([*member.captures, *inherited]))
        for member in self.members:
            member.captures.sort(key=lambda variable: variable.name not in ("self", "cls"))

    def outside_uses(self, member: Closure) -> list[Mention]:
        """The mentions of its name that stay behind."""
        contains = self._statement.contains
        return [
            mention
            for mention in (member.variable.reads if member.variable else ())
            if not any(contains(other.node, mention.node) and self._moves(other, mention) for other in self.members)
        ]

    def spent_imports(self) -> list[cst.CSTNode]:
        """The local imports that only the moving functions use."""
        statement, spent = self._statement, []
        for line in dict.fromkeys(
            statement.line_of(item.node) for item in statement.names.mentions if item.role == "import"
        ):
            variables = [mention.variable for mention in statement.names.within(line)]
            reads = [read.node for variable in variables for read in variable.reads]
            bodies = [member.node.body for member in self.members]
            is_local = all(variable.reads and not variable.is_global for variable in variables)
            stays = statement.enclosing(line, cst.Try) or any(statement.contains(body, line) for body in bodies)
            if (
                only_small(line)
                and is_local
                and not stays
                and all(any(statement.contains(body, read) for body in bodies) for read in reads)
            ):
                spent.append(line)
        return spent

    def is_movable(self, node: cst.CSTNode) -> bool:
        """Whether the expression has the same names to work with above the top-level statement."""
        return all(
            mention.variable.is_global
            and not self._is_local(mention.variable)
            and self._draft.document.is_defined_before(mention.node.value, self._statement)
            for mention in self._free_mentions(node)
        )

    def _moves(self, member: Closure, mention: Mention) -> bool:
        defaults = (parameter.default for parameter in member.local_defaults)
        return not any(default and self._statement.contains(default, mention.node) for default in defaults)

    def _free_mentions(self, node: cst.CSTNode) -> list[Mention]:
        contains = self._statement.contains
        return [item for item in self._statement.names.within(node) if not contains(node, item.variable.scope.node)]

    def _is_local(self, variable: Variable) -> bool:
        if not variable.is_global:
            return True
        in_guard = self._guard_is_local and not self._draft.document.declares_global(variable.name)
        return in_guard and any(binder.is_guard for binder in self._draft.document.binders(variable.name))

    def _closure(self, node: Function) -> Closure:
        statement = self._statement
        pair = assignment(only_small(statement.line_of(node)))
        name = node.name if isinstance(node, cst.FunctionDef) else pair[0] if pair and pair[1] is node else None
        variable = statement.names.variable(name) if isinstance(name, cst.Name) else None
        closure = Closure(node, variable if variable and variable.scope.kind != "class" else None)
        decorators = [item.decorator for item in getattr(node, "decorators", ())]
        match decorators:
            case [cst.Call(args=[wrapped]) as call] if last_name(call) == "wraps":
                closure.wraps, decorators = wrapped.value, []
        closure.is_wrapped = not all(
            last_name(item) in _NEUTRAL_DECORATORS and self.is_movable(item) for item in decorators
        )
        if not closure.is_wrapped:
            closure.local_defaults = [
                parameter
                for parameter in parameters(node)
                if parameter.default and not self._is_plain_default(parameter.default)
            ]
        return closure

    def _is_plain_default(self, default: cst.BaseExpression) -> bool:
        """Whether evaluating it once, at import, gives what each evaluation gives now."""
        document = self._draft.document
        if is_constant(default):
            return True
        if not all(isinstance(node, cst.Name | cst.Attribute) for node in descendants(default)):
            return False
        name = self._statement.names.within(default)[0].node.value
        is_fixed = len(document.binders(name)) <= 1 and not document.declares_global(name)
        # An attribute of a module or class may be set before the enclosing function runs.
        return self.is_movable(default) and is_fixed and not re.search(rf"\b{name}\.[\w.]+\s*=(?!=)", document.code)

    def _collect(self, member: Closure) -> None:
        names, node = self._statement.names, member.node
        parts: list[cst.CSTNode] = [node.body]
        if member.is_wrapped:
            parts += [*getattr(node, "decorators", ()), *(item.default for item in parameters(node) if item.default)]
        for mention in (mention for part in parts for mention in names.within(part)):
            variable = mention.variable
            if variable.is_global and variable.name in ("super", "__class__"):
                self._check_super(member, mention)
            if self._statement.contains(node, variable.scope.node) or not self._is_local(variable):
                continue
            if member.is_wrapped and variable is member.variable:
                continue
            if sibling := self._sibling(variable):
                member.references.append((mention, sibling))
            elif any(write.role == "import" for write in self._writes(variable)):
                member.imports = list(dict.fromkeys([*member.imports, *self._imports(variable)]))
            elif variable not in member.captures:
                member.captures.append(variable)

    def _check_super(self, member: Closure, mention: Mention) -> None:
        statement = self._statement
        call, owner = statement.parent(mention.node), statement.enclosing(mention.node, cst.ClassDef)
        explicit = mention.node.value == "super" and isinstance(call, cst.Call) and bool(call.args)
        if explicit or (owner and statement.contains(member.node, owner)):
            return
        function = mention.scope.node
        first = parameters(function)[:1] if isinstance(function, Function) else []
        if (
            owner is None
            or owner is not statement.node
            or owner.decorators
            or (mention.node.value == "super" and not first)
        ):
            raise DeclinedError(f"`{mention.node.value}` works only inside its class")
        if mention.node.value == "super":
            self._draft.replace(call, f"super({owner.name.value}, {first[0].name.value})")
        else:
            self._draft.replace(mention.node, owner.name.value)

    def _writes(self, variable: Variable) -> list[Mention]:
        """Of a guard's variable, also those in the file's other guards."""
        if not variable.is_global or variable.writes:
            return variable.writes
        guards = (binder for binder in self._draft.document.binders(variable.name) if binder.is_guard)
        return [write for guard in guards for write in guard.names.module.resolve(variable.name).writes]

    def _imports(self, variable: Variable) -> list[str]:
        writes = self._writes(variable)
        holders = [self._statement, *(self._draft.document.binders(variable.name) if variable.is_global else ())]
        lines, blocks = [], set()
        for write in writes:
            holder = next(item for item in holders if write.node in item.names.scope_of)
            small = holder.small_of(write.node)
            if write.role != "import" or small is None:
                raise DeclinedError(f"`{variable.name}` is imported on some paths and assigned on others")
            lines.append(import_of(small, variable.name))
            blocks.add(holder.parent(holder.line_of(small)))
        if len(blocks) > 1 and len(set(lines)) > 1:
            raise DeclinedError(f"`{variable.name}` is imported from different places on different paths")
        return lines

    def _sibling(self, variable: Variable) -> Closure | None:
        """The function that the variable always names, if it can move too."""
        statement = self._statement
        if len(variable.writes) != 1:
            return None
        if known := next((member for member in self.members if member.variable is variable), None):
            return None if known.needs_own_site or known.is_wrapped else known
        line = statement.line_of(variable.writes[0].node)
        pair = assignment(only_small(line))
        node = pair[1] if pair else line
        if not isinstance(node, Function) or any(statement.contains(node, member.node) for member in self.members):
            return None
        closure = self._closure(node)
        has_attributes = any(isinstance(statement.parent(read.node), cst.Attribute) for read in variable.reads)
        if closure.variable is not variable or closure.is_wrapped or closure.needs_own_site or has_attributes:
            return None
        self.members.append(closure)
        return closure


def check_decorators(draft: Draft, function: cst.FunctionDef, *, run_at_each_call: bool) -> None:
    """Decline if a decorator must run where it stands."""
    for item in function.decorators:
        name, mentions = last_name(item.decorator), draft.statement.names.within(item)
        is_method_of_local = not mentions[0].variable.is_global and isinstance(
            draft.statement.parent(mentions[0].node), cst.Attribute
        )
        if name == "wraps":
            raise DeclinedError(
                "it is a decorator's wrapper, which pickle finds only under the wrapped function's name"
            )
        variable = draft.statement.names.variable(function.name)
        is_recursive = any(draft.statement.contains(function, read.node) for read in variable.reads)
        if run_at_each_call and re.search("cache|memo|jit|compile", name) and not is_recursive:
            raise DeclinedError(f"`{name}` would lose what it keeps between calls")
        if is_method_of_local or _REGISTERS.search(name):
            raise DeclinedError(f"its decorator `{name}` has to run where the function is defined")

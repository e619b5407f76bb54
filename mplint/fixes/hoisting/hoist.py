"""Moves a nested function or lambda to module level. Its captures become leading parameters, bound by `partial`."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import dotted
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.editing.scopes import Mention, Variable, parameters
from mplint.fixes.hoisting import namespace, naming, signatures
from mplint.fixes.hoisting.closures import Closure, Function, Group, check_decorators
from mplint.fixes.hoisting.hazards import attributes_read, check_captures, check_partial_can_stand_in
from mplint.fixes.hoisting.observers import FunctionUses
from mplint.fixes.hoisting.timing import Timing

#: Stands for the name of a lambda until its definition is known.
_UNNAMED = "_unnamed_lambda"
_KEPT_BY_A_MOVE = ("__name__", "__doc__", "__code__", "__defaults__", "__module__", "__class__")


@dataclass(frozen=True)
class _Site:
    """Where the old code gets its reference to the hoisted function."""

    node: cst.CSTNode
    #: Whether `node` is an expression to replace, rather than a statement to put an assignment at.
    is_inline: bool
    #: The captured variables that cannot be bound by value here.
    unsettled: tuple[Variable, ...] = ()


def hoist(job: Job, draft: Draft, node: Function) -> Rewrite:
    return _Hoist(job, draft, node).rewrite()


def timing_for(job: Job, draft: Draft) -> Timing:
    boundary = job.finding.boundary
    is_here = boundary is not None and boundary.path == draft.document.path
    offset = draft.document.places.offset(boundary.start, boundary.cell) if boundary and is_here else None
    return Timing(draft.statement, offset)


class _Hoist:
    def __init__(self, job: Job, draft: Draft, node: Function) -> None:
        self._job, self._draft, self._statement = job, draft, draft.statement
        self._group = Group(draft, node)
        self._uses = {member: FunctionUses(job, draft, member.node) for member in self._group.members}
        self._timing = timing_for(job, draft)
        self._names: dict[Closure, str] = {}
        #: For each variable that is shared through a namespace, the name of that.
        self._holders: dict[Variable, str] = {}
        #: For each object that cannot be pickled whole, the parameter that stands for each attribute in use.
        self._attributes: dict[Variable, dict[str, str]] = {}

    def rewrite(self) -> Rewrite:
        group, draft = self._group, self._draft
        root = group.root
        self._take_apart_unpicklables()
        check_captures(self._job, draft, group, self._attributes)
        if root.is_wrapped and isinstance(root.node, cst.FunctionDef):
            check_decorators(draft, root.node, run_at_each_call=self._is_rebuilt(root))
            draft.risk(f"its decorators will run {'at each call' if self._is_rebuilt(root) else 'once, at import'}")
        if root.captures or root.needs_own_site or self._is_rebuilt(root):
            check_partial_can_stand_in(self._job, draft, group, self._uses[root])
        elif where := self._uses[root].inspection(*_KEPT_BY_A_MOVE):
            draft.risk(f"{where} inspects the function, which gets another name and is made only once")
        sites = {member: site for member in group.members if (site := self._choose_site(member))}
        gone = [m.node for m in group.members if m.variable and not (m in sites and sites[m].node is m.node)]
        gone_lines = {self._statement.line_of(node) for node in (*gone, *group.spent_imports())}
        self._share_unsettled(sites, gone_lines)
        if (self._holders or gone) and (where := self._uses[root].frame_reader()):
            draft.risk(f"{where} looks variables up by name, and some are no longer there")
        if isinstance(root.node, cst.Lambda) and (where := self._uses[root].reading("__name__")):
            draft.risk(f"the lambda gets a name, and {where} reads that")
        self._names = {member: self._choose_name(member, sites.get(member)) for member in group.members}
        for member, site in sites.items():
            self._check_visible(member, site)
        # Read before the definitions are written, since that edits the defaults.
        bindings = {member: self._bound_values(member) for member in sites}
        definitions = [self._definition(member) for member in sorted(group.members, key=self._position)]
        if root.variable is None:
            definitions = self._name_lambda(definitions)
        for member, site in sites.items():
            self._bind(member, site, bindings[member])
        draft.remove([*gone, *group.spent_imports()])
        if definitions:
            draft.define_above(definitions)
        what = f"`{root.variable.name}`" if root.variable else "the lambda"
        renamed = "" if root.variable and root.variable.name == self._names[root] else f" as `{self._names[root]}`"
        return draft.finish(f"Move {what} to module level{renamed}")

    def _name_lambda(self, definitions: list[str]) -> list[str]:
        """Equal lambdas share one definition. Returns the definitions that are still to be added."""
        root, draft = self._group.root, self._draft
        assert isinstance(root.node, cst.Lambda)
        names = naming.lambda_names(draft, root.node)
        # A default is evaluated where the definition stands.
        if len(definitions) == 1 and not any(parameter.default for parameter in parameters(root.node)):
            self._names[root] = draft.define_once(names, lambda name: definitions[0].replace(_UNNAMED, name, 1))
            return []
        name = self._names[root] = draft.document.unused_name(names)
        return [definition.replace(f"def {_UNNAMED}(", f"def {name}(") for definition in definitions]

    def _take_apart_unpicklables(self) -> None:
        taken = {
            item.node.value for member in self._group.members for item in self._statement.names.within(member.node)
        }
        for variable in self._group.root.captures:
            if variable.name in self._job.hint("unpicklable_captures", ()):
                for node in attributes_read(self._draft, self._group, variable):
                    known, name = self._attributes.setdefault(variable, {}), node.attr.value
                    while node.attr.value not in known and name in taken:
                        name = f"{variable.name}_{name}"
                    taken.add(known.setdefault(node.attr.value, name))
                    self._draft.replace(node, known[node.attr.value])
                    self._draft.risk(f"`{variable.name}` cannot be pickled, so its attributes are read once, early")

    def _position(self, member: Closure) -> int:
        return self._statement.range(member.node)[0]

    def _is_rebuilt(self, member: Closure) -> bool:
        """Whether a decorated function has to be defined anew in each call, since it cannot just move."""
        node = member.node
        header = [*getattr(node, "decorators", ()), *(item.default for item in parameters(node) if item.default)]
        return member.is_wrapped and bool(member.captures or not all(map(self._group.is_movable, header)))

    def _is_visible_elsewhere(self, member: Closure) -> bool:
        variable = member.variable
        if variable is None:
            return False
        is_outer = variable.scope is not self._statement.names.scope_of[member.node]
        in_module = variable.is_global and self._draft.document.mentioned_outside(variable.name, self._statement)
        return is_outer or in_module or len(variable.writes) > 1

    def _choose_site(self, member: Closure) -> _Site | None:
        statement, timing, node = self._statement, self._timing, member.node
        if member.variable is None:
            return self._site(member, node, True, timing.last_needed(node))
        if self._is_visible_elsewhere(member):
            return self._site(member, node, False, math.inf)
        uses = self._group.outside_uses(member)
        needs_partial = bool(member.captures or member.needs_own_site)
        if not uses or not needs_partial:
            return self._site(member, node, False, math.inf) if needs_partial and member is self._group.root else None
        block = statement.block_of(node)
        index = block.index(statement.line_of(node))
        holders = [
            next((line for line in block[index + 1 :] if statement.contains(line, use.node)), None) for use in uses
        ]
        candidates = [self._site(member, node, False, timing.needed_until(node, uses))]
        if all(holders) and holders[0] and not member.needs_own_site:
            candidates.append(self._site(member, holders[0], False, timing.needed_until(holders[0], uses)))
            if len(uses) == 1 and uses[0].scope is statement.names.scope_of[node]:
                use = uses[0].node
                inline = self._site(member, use, True, timing.last_needed(use))
                candidates.insert(0 if isinstance(statement.parent(use), cst.Return) else 2, inline)
        return min(candidates, key=lambda site: len(site.unsettled))

    def _site(self, member: Closure, node: cst.CSTNode, is_inline: bool, until: float) -> _Site:
        unsettled = (variable for variable in member.captures if not self._is_settled(variable, node, until))
        return _Site(node, is_inline, tuple(unsettled))

    def _is_settled(self, variable: Variable, node: cst.CSTNode, until: float) -> bool:
        statement = self._statement
        if any(mention.role == "declare" for mention in variable.mentions):
            return False
        others = (
            [item for item in self._draft.document.binders(variable.name) if item.start != statement.start]
            if variable.is_global
            else []
        )
        if until == math.inf and any(other.start > statement.start for other in others):
            return False
        if not variable.is_global:
            # A site in a function nested deeper runs when that is called, but cannot come before its definition.
            scopes = list(statement.names.scope_of[node].chain())
            between = [scope for scope in scopes[: scopes.index(variable.scope)] if scope.kind == "function"]
            if between:
                node, until = between[-1].node, math.inf
        is_bound = any(other.start < statement.start for other in others) or self._timing.is_bound(variable, node)
        return is_bound and self._timing.keeps_value(variable, node, until)

    def _share_unsettled(self, sites: dict[Closure, _Site], gone: set[cst.CSTNode]) -> None:
        unsettled = list(dict.fromkeys(variable for site in sites.values() for variable in site.unsettled))
        for variable in set(unsettled) & set(self._attributes):
            raise DeclinedError(f"it captures `{variable.name}`, which cannot be pickled either")
        scopes = list(dict.fromkeys(variable.scope for variable in unsettled))
        for scope in scopes:
            variables = [variable for variable in unsettled if variable.scope is scope]
            places = [site.node for site in sites.values()]
            name = namespace.share(self._draft, variables, places, gone, set(self._holders.values()))
            self._holders |= dict.fromkeys(variables, name)
        if scopes:
            self._draft.claim(*self._statement.parsed_range)

    def _choose_name(self, member: Closure, site: _Site | None) -> str:
        document, variable = self._draft.document, member.variable
        if variable is None:
            return _UNNAMED
        name = variable.name
        is_unique = all(item.variable is variable for item in self._statement.names.mentions if item.node.value == name)
        # A new public name would leak through `from module import *`.
        is_contained = name.startswith("_") or document.is_script or bool(document.offsets_of("__all__"))
        is_same_function = not member.captures if site is None else site.is_inline
        can_stay = is_same_function and is_unique and not self._is_rebuilt(member)
        is_free = document.can_become_global(name, self._statement) or (variable.is_global and site is None)
        if can_stay and is_free and (is_contained or self._uses[member].name_is_read):
            return document.reserve(name)
        new_name = naming.private_name(self._draft, member.node, name)
        if site is None:
            if self._uses[member].name_is_read:
                self._draft.risk("the function is renamed, and the program reads `__name__`")
            for use in self._group.outside_uses(member):
                self._draft.replace(use.node, new_name)
        return new_name

    def _check_visible(self, member: Closure, site: _Site) -> None:
        scope = self._statement.names.scope_of[site.node]
        for variable in member.captures:
            if variable not in self._holders and scope.resolve(variable.name) is not variable:
                raise DeclinedError(f"two different variables named `{variable.name}` would have to be bound")

    def _passed(self, member: Closure, inside: Closure | None = None) -> list[str]:
        """The names that carry the member's captured values, in the old code or `inside` a hoisted function."""
        names: list[str] = []
        for variable in member.captures:
            if attributes := self._attributes.get(variable):
                names += attributes.values() if inside else (f"{variable.name}.{name}" for name in attributes)
            else:
                own_name = self._parameter_name(inside, variable) if inside else variable.name
                names.append(self._holders.get(variable, own_name))
        return list(dict.fromkeys(names))

    def _parameter_name(self, member: Closure, variable: Variable) -> str:
        others = {
            item.node.value for item in self._statement.names.within(member.node) if item.variable is not variable
        }
        twins = [other for other in member.captures if other.name == variable.name]
        name = "outer_" * twins.index(variable) + variable.name
        while name in others:
            name = f"outer_{name}"
        return name

    def _takes_keyword(self, member: Closure, parameter: cst.Param) -> bool:
        """Whether its default can be bound by keyword: no caller may pass it by position."""
        signature = member.node.params
        if parameter in signature.kwonly_params:
            return True
        if parameter in signature.posonly_params or self._is_visible_elsewhere(member):
            return False
        counts = self._uses[member].positional_counts()
        index = parameters(member.node).index(parameter)
        # `k=k` is the idiom for binding a value early, and its callers leave it alone.
        is_idiom = dotted(parameter.default) == parameter.name.value
        return all(is_idiom if count is None else count <= index for count in counts)

    def _bound_values(self, member: Closure) -> list[str]:
        positional, keywords = self._passed(member), []
        for parameter in member.local_defaults:
            assert parameter.default
            value = self._draft.code(parameter.default)
            if self._takes_keyword(member, parameter):
                keywords.append(f"{parameter.name.value}={value}")
            else:
                positional.append(value)
        return positional + keywords

    def _bind(self, member: Closure, site: _Site, values: list[str]) -> None:
        draft, statement, text = self._draft, self._statement, self._draft.document.text
        name, expression = member.variable.name if member.variable else "", self._names[member]
        start, end = statement.range(site.node)
        if values or member.wraps:
            expression = f"{draft.spell('functools', 'partial')}({', '.join([expression, *values])})"
        is_observed = self._uses[member].name_is_read and (values or name != self._names[member])
        if site.is_inline:
            if is_observed and values:
                expression = f"{draft.spell('functools', 'update_wrapper')}({expression}, {self._names[member]})"
            if is_observed and name != self._names[member]:
                draft.risk("the function is renamed, and the program reads `__name__`")
            has_comment = "#" in text[start:end].replace(
                statement.text[slice(*statement.range(site.node, parentheses=False))], ""
            )
            draft.replace_range(*statement.range(site.node, parentheses=not has_comment), expression)
            return
        lines = [f"{name} = {expression}"]
        if member.wraps:
            lines.append(f"{draft.spell('functools', 'update_wrapper')}({name}, {draft.code(member.wraps)})")
        elif is_observed and values:
            lines.append(f"{name}.__name__ = {draft.document.quoted(name)}")
        if site.node is not member.node:
            draft.insert_lines_before(site.node, lines)
        else:
            indent = statement.indent(member.node)
            draft.replace_range(*statement.rows(member.node), "".join(f"{indent}{line}\n" for line in lines))

    def _definition(self, member: Closure) -> str:
        draft, node, name = self._draft, member.node, self._names[member]
        naming.unmangle(draft, node)
        self._rename_captures(member)
        for mention, other in member.references:
            self._refer(member, mention, other)
        leading, prologue = self._leading_parameters(member), [*member.imports, ""] if member.imports else []
        for parameter in member.local_defaults:
            self._drop_default(member, parameter, leading, prologue)
        if leading and (node.params.star_kwarg or self._is_rebuilt(member)) and self._can_add_slash(member):
            leading.append("/")  # or a keyword meant for `**kwargs` could collide with one of these
        if isinstance(node, cst.Lambda):
            definition = signatures.from_lambda(draft, node, name, leading, prologue)
            return signatures.comments_of(draft, node) + definition if member.variable else definition
        signatures.keep_annotations_working(draft, node, self._group.is_movable)
        if self._is_rebuilt(member):
            return signatures.around_decorated(draft, node, name, leading, prologue)
        if member.wraps:
            header = layout.row_start(draft.document.text, self._statement.range(node)[0])
            draft.replace_range(self._statement.rows(node, comments=False)[0], header, "")
        if member.is_wrapped and member.variable:
            for mention in member.variable.reads:
                if self._statement.contains(node, mention.node):
                    draft.replace(mention.node, name)
        return signatures.from_def(draft, node, name, leading, prologue)

    def _can_add_slash(self, member: Closure) -> bool:
        targets = self._job.project.targets
        supports_3_7 = targets.requires_python(3, 0) and targets.allows_python(3, 7)
        return not supports_3_7 and (self._is_rebuilt(member) or not member.node.params.posonly_params)

    def _rename_captures(self, member: Closure) -> None:
        for variable in member.captures:
            name = self._parameter_name(member, variable)
            if variable not in self._holders and name != variable.name:
                for mention in self._statement.names.within(member.node.body):
                    if mention.variable is variable:
                        self._draft.replace(mention.node, name)

    def _refer(self, member: Closure, mention: Mention, other: Closure) -> None:
        draft, name, passed = self._draft, self._names[other], self._passed(other, inside=member)
        call = self._statement.parent(mention.node)
        is_bare_generator = isinstance(call, cst.Call) and any(
            isinstance(item.value, cst.GeneratorExp) and not item.value.lpar for item in call.args
        )
        if not passed:
            draft.replace(mention.node, name)
        elif isinstance(call, cst.Call) and not is_bare_generator:
            draft.replace(mention.node, name)
            start = (
                self._statement.range(call.args[0])[0]
                if call.args
                else self._statement.range(call, parentheses=False)[1] - 1
            )
            draft.insert(start, ", ".join(passed) + (", " if call.args else ""))
        else:
            draft.replace(mention.node, f"{draft.spell('functools', 'partial')}({', '.join([name, *passed])})")

    def _leading_parameters(self, member: Closure) -> list[str]:
        """In annotated code, each keeps the annotation that it has as a parameter of the enclosing function."""
        annotated: dict[str, str] = {}
        if any(parameter.annotation for parameter in parameters(member.node)) or getattr(member.node, "returns", None):
            for variable in member.captures:
                source = self._statement.parent(variable.writes[0].node) if len(variable.writes) == 1 else None
                if (
                    isinstance(source, cst.Param | cst.AnnAssign)
                    and source.annotation
                    and getattr(source, "star", "") not in ("*", "**")
                ):
                    annotation = signatures.portable_annotation(self._draft, source.annotation, self._group.is_movable)
                    annotated[self._parameter_name(member, variable)] = annotation
        return [f"{name}: {annotated[name]}" if name in annotated else name for name in self._passed(member, member)]

    def _drop_default(self, member: Closure, parameter: cst.Param, leading: list[str], prologue: list[str]) -> None:
        name, everything = parameter.name.value, parameters(member.node)
        if self._takes_keyword(member, parameter):
            follows_default = parameter not in member.node.params.kwonly_params and any(
                earlier.default and not (earlier in member.local_defaults and self._takes_keyword(member, earlier))
                for earlier in everything[: everything.index(parameter)]
            )
            signatures.set_default(self._draft, parameter, "None" if follows_default else None)
            return
        fallback = f"default_{name}"
        while re.search(rf"\b{fallback}\b", self._statement.code(member.node)):
            fallback += "_"
        signatures.set_default(self._draft, parameter, "...")
        leading.append(fallback)
        prologue += [f"if {name} is ...:", f"{self._draft.document.indent_unit}{name} = {fallback}"]

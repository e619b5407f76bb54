"""Moves a definition to module level as it is, with the imports, constants and definitions that it needs."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator

import libcst as cst

from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.imports import import_of, imported_names, is_standard
from mplint.fixes.editing.nodes import assignment, calls_in, dotted, is_constant, last_name, only_small
from mplint.fixes.editing.rewrite import DeclinedError
from mplint.fixes.editing.scopes import Mention, Variable, descendants
from mplint.fixes.evidence.effects import Reach
from mplint.fixes.evidence.library import Kind
from mplint.fixes.hoisting import naming

_CLASS_FACTORIES = frozenset({"namedtuple", "NamedTuple", "TypedDict", "Enum", "TypeVar"})


class Relocation:
    """What must move for `line` to stand at module level. `stuck` lists the variables that cannot."""

    def __init__(self, job: Job, draft: Draft, line: cst.CSTNode, *, moves_constants: bool) -> None:
        self._job = job
        self._draft, self._statement, self._moves_constants = draft, draft.statement, moves_constants
        self.lines = [line]
        self.stuck: list[Mention] = []
        #: How running the definitions at import could change what they do; "" if it cannot.
        self.risk = ""
        self._imports: list[Mention] = []
        for moving in self.lines:  # grows
            for mention in self._statement.names.within(moving):
                if not self._statement.contains(moving, mention.variable.scope.node):
                    self._follow(mention, moving)
            self.risk = self.risk or next(self._early_effects(moving), "")

    def _runs_at_import(self, node: cst.CSTNode, holder: cst.CSTNode) -> bool:
        scopes = self._statement.names.scope_of[node].chain()
        return not any(scope.kind == "function" and self._statement.contains(holder, scope.node) for scope in scopes)

    def _early_effects(self, line: cst.CSTNode) -> Iterator[str]:
        """Of its defaults and its class body, which no longer wait for the code above them."""
        statement, document = self._statement, self._draft.document

        def is_evaluated(node: cst.CSTNode) -> bool:
            is_header = statement.enclosing(node, cst.Decorator) or statement.enclosing(node, cst.Annotation)
            return not is_header and self._runs_at_import(node, line)

        for call in filter(is_evaluated, calls_in(line)):
            if last_name(call) not in _CLASS_FACTORIES and not self._is_pure(call):
                yield f"`{last_name(call)}()` will be called once, at import"
        for mention in statement.names.within(line):
            if mention.reads and mention.variable.is_global and is_evaluated(mention.node):
                read: cst.CSTNode = mention.node
                while isinstance(statement.parent(read), cst.Attribute):
                    read = statement.parent(read)
                if document.may_change(dotted(read), statement):
                    yield f"`{dotted(read)}` will be read once, at import, and the program changes it"

    def _is_pure(self, call: cst.Call) -> bool:
        start = self._statement.range(call, parentheses=False)[0]
        effects = Reach(self._job.view).of([self._job.syntax_at(ast.Call, start)])
        return (
            not effects.functions and not effects.calls_values and all(kind is Kind.PURE for kind, _ in effects.calls)
        )

    def _follow(self, mention: Mention, holder: cst.CSTNode) -> None:
        statement, document, variable = self._statement, self._draft.document, mention.variable
        runs_at_import = self._runs_at_import(mention.node, holder)
        if variable.is_global and not (statement.is_guard and variable.writes):
            only_in_guards = [binder.is_guard for binder in document.binders(variable.name)]
            if runs_at_import and not document.is_defined_before(variable.name, statement):
                if not (statement.enclosing(mention.node, cst.Annotation) and document.postpones_annotations):
                    raise DeclinedError(f"`{variable.name}` does not exist yet at module level")
            elif statement.is_guard and only_in_guards and all(only_in_guards):
                self.stuck.append(mention)
            return
        writes = variable.writes
        line = statement.line_of(writes[0].node)
        is_shadowing = variable.is_global and len(document.binders(variable.name)) > 1
        if len(writes) == 1 and line in self.lines and not is_shadowing:
            return
        if len(writes) == 1 and writes[0].role == "import" and self._is_unconditional(line):
            self._imports.append(writes[0])
        elif len(writes) == 1 and not is_shadowing and self._is_definition(line, writes[0]):
            self.lines.append(line)
        else:
            self.stuck.append(mention)

    def _is_unconditional(self, line: cst.CSTNode) -> bool:
        around = self._statement.ancestors(line)
        return not any(isinstance(outer, cst.Try) for outer in around)

    def _is_definition(self, line: cst.CSTNode, write: Mention) -> bool:
        if write.role == "define":
            return isinstance(line, cst.ClassDef) or not getattr(line, "decorators", ())
        pair = assignment(only_small(line))
        if not pair or pair[0] is not write.node:
            return False
        return last_name(pair[1]) in _CLASS_FACTORIES or (self._moves_constants and self._is_literal(pair[1]))

    def _is_literal(self, node: cst.CSTNode) -> bool:
        """A constant, or arithmetic on module-level names that never change."""
        kinds = cst.Name | cst.BaseNumber | cst.SimpleString | cst.BinaryOperation | cst.UnaryOperation
        names = [mention.node.value for mention in self._statement.names.within(node)]
        is_arithmetic = all(isinstance(inner, kinds) for inner in descendants(node))
        return is_constant(node) or (is_arithmetic and all(name.isupper() for name in names))

    def apply(self, bound_otherwise: Collection[Variable] = ()) -> dict[str, str]:
        """Make the edits, and return the new name of each definition."""
        draft, statement = self._draft, self._statement
        if stuck := [mention.node.value for mention in self.stuck if mention.variable not in bound_otherwise]:
            raise DeclinedError(f"it depends on `{stuck[0]}`, which does not exist at module level")
        draft.risk(self.risk)
        lines = sorted(self.lines, key=statement.range)
        names = dict(map(self._give_global_name, lines))
        imports, spent = self._move_imports()
        parts = ["".join(imports)] if imports else []
        for previous, line in zip([None, *lines], lines, strict=False):
            if not isinstance(line, cst.ClassDef):
                naming.unmangle(draft, line)
            if isinstance(line, cst.SimpleStatementLine) and isinstance(previous, cst.SimpleStatementLine):
                parts[-1] += draft.cut(line)
            else:
                parts.append(draft.cut(line))
        draft.remove([*lines, *spent])
        draft.define_above(parts)
        draft.claim(*statement.parsed_range)
        return names

    def _give_global_name(self, line: cst.CSTNode) -> tuple[str, str]:
        draft, statement = self._draft, self._statement
        mentions = statement.names.within(line)
        variable = next(
            item for item in mentions if item.writes and item.scope is statement.names.scope_of[line]
        ).variable
        name = variable.name
        if variable.is_global or draft.document.can_become_global(name, statement):
            return name, draft.document.reserve(name)
        if (pair := assignment(only_small(line))) and last_name(pair[1]) in _CLASS_FACTORIES:
            raise DeclinedError(f"the module already has the name `{name}`")
        if isinstance(line, cst.ClassDef):
            draft.risk(f"`{name}` has to be renamed, which changes how its instances print")
            owner = statement.enclosing(statement.parent(line), cst.FunctionDef)
            prefix = owner.name.value.title().replace("_", "") if owner else ""
            new_name = draft.document.unused_name([f"_{name.lstrip('_')}", f"_{prefix}{name.lstrip('_')}"])
        else:
            new_name = naming.private_name(draft, line, name)
        for mention in variable.mentions:
            draft.replace(mention.node, new_name)
        return name, new_name

    def _move_imports(self) -> tuple[list[str], list[cst.BaseSmallStatement]]:
        """The import lines to add, and the old ones that nothing needs any longer."""
        draft, statement, document = self._draft, self._statement, self._draft.document
        lines, spent = [], []
        writes = sorted(dict.fromkeys(self._imports), key=lambda write: statement.range(write.node))
        for write in writes:
            name, small = write.node.value, statement.small_of(write.node)
            assert small
            meanings = dict(imported_names(small))
            others = [binder for binder in document.binders(name) if binder.start != statement.start]
            is_imported = [
                dict(imported_names(only_small(other.node) or other.node)).get(name) == meanings[name]
                for other in others
            ]
            if not all(is_imported) or any(other.start > statement.start for other in others):
                raise DeclinedError(f"`{name}` means something else at module level")
            if not others and is_standard(meanings[name]):
                draft.add_import(import_of(small, name))
            elif not others:
                lines.append(import_of(small, name) + "\n")
                if not self._is_loaded(meanings[name]) and not self._is_first_in_guard(small):
                    if not document.is_script:
                        raise DeclinedError(
                            f"`{name}` is imported on demand, and may be circular or an optional dependency"
                        )
                    draft.risk(f"`{name}` will be imported with the module")
            left = [import_of(small, other) for other in meanings if other not in {item.node.value for item in writes}]
            if left and "#" not in statement.code(small):
                prefix = left[0][: left[0].index("import ") + len("import ")]
                draft.replace(small, prefix + ", ".join(line.removeprefix(prefix) for line in left))
            elif not left and only_small(statement.line_of(small)):
                spent.append(small)
        return lines, spent

    def _is_loaded(self, qualified: str) -> bool:
        """Whether importing it with the module brings in no new library."""
        package = qualified.partition(".")[0]
        above = self._draft.document.code[: self._statement.start]
        is_foreign = package and not self._draft.document.is_own_package(package)
        return bool(is_foreign and re.search(rf"(?m)^(?:import|from) {package}\b", above))

    def _is_first_in_guard(self, small: cst.CSTNode) -> bool:
        """Whether only imports come before it, so that moving it changes nothing for the script."""
        statement = self._statement
        block, line = statement.block_of(small), statement.line_of(small)
        is_direct = statement.is_guard and statement.parent(statement.parent(line)) is statement.node
        earlier = (only_small(other) for other in block[: block.index(line)])
        return is_direct and all(isinstance(other, cst.Import | cst.ImportFrom) for other in earlier)

"""Decides which top-level steps stay outside the `__main__` guard, for workers and importers to run.

A spawned worker runs those steps and no others. So it sees what a forked one saw only if every step that may change
what it reads stays outside, and each of those can be repeated.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from mplint.fixes.editing.rewrite import DeclinedError
from mplint.fixes.evidence import library
from mplint.fixes.evidence.effects import Effects, Place, settings_of
from mplint.fixes.evidence.files import (
    Definition,
    Function,
    Variable,
    bindings,
    file_of,
    function_of,
    last_name,
    place,
)
from mplint.fixes.evidence.library import Kind
from mplint.fixes.guarding.ordering import commutes
from mplint.fixes.guarding.repeating import Flaw, flaws, outward_flaws, shown, value_flaws
from mplint.fixes.guarding.script import Script, Step, top_of

_POOLS = "*multiprocess*.Pool *multiprocess*.Process *multiprocess*.get_context concurrent.futures.*"
#: Comparisons of a step with a change, for one script. A plain check waits for them too.
MAX_WORK = 1_000_000
T = TypeVar("T")
_Reads = Mapping[Place, Collection[str]]
#: Each step that is needed, with the place that it was first needed for.
_Needed = dict[Step, Place]


def _title(what: Place) -> str:
    return f"`{what.name}`" if isinstance(what, Variable) else what


class GuardPlan:
    def __init__(
        self, script: Script, starts: Collection[Step], for_workers: Iterable[str], for_importers: Iterable[str]
    ) -> None:
        self._script, self._starts = script, starts
        self._first_start, self._last_start = min(step.index for step in starts), max(step.index for step in starts)
        self.outside = {step for step in script.steps if step.is_import}
        #: How the guarded script may differ under spawn from the unguarded one under fork; "" if it cannot.
        self.risk = ""
        self._work_left = MAX_WORK
        self._answers: dict[tuple[object, ...], list[Any]] = {}
        self._flaws: dict[Step, list[Flaw]] = {}
        #: All that workers may read, or the steps that they run.
        self._read: dict[Place, set[str]] = {}
        known = [binder for name in for_workers for binder in bindings(script.global_named(name))]
        roaming = list(dict.fromkeys(script.may_be_sent()))
        self._in_workers = script.effects_of([*known, *roaming]).functions
        self._require(
            self._worker_reads(script.effects_of(known)) | {script.global_named(n): {""} for n in for_workers}
        )
        self._keep_for_importers(for_importers)
        self._allow_for({settings_of(package): {""} for package in library.PERVASIVE})
        for definition in roaming:
            # One with no name is not looked up in the worker: it takes its values along, or is another finding.
            is_named = isinstance(top_of(definition), Definition) or file_of(definition) is not script.file
            self._allow_for(self._worker_reads(script.effects_of([definition])), quietly=not is_named)
        self._check_imports()
        self._keep_what_reads_best()
        self._guard_late_imports()
        self._check_late_loads()

    @property
    def importers_need(self) -> str:
        """A function that the script never uses is there for importers; it may not read what the starts make."""
        script = self._script
        made = {each for step in self._starts for each in step.effects.writes}
        used = script.reach.of(node for step in script.steps if not step.statement.is_guard for node in step.nodes)
        for function in (node for node in script.file.tree.body if isinstance(node, ast.FunctionDef)):
            is_unused = function not in used.functions and function not in script.everything.functions
            for each in script.effects_of([function]).reads if is_unused else ():
                if each in made and isinstance(each, Variable) and self._is_only_made_by_starts(each):
                    return f"only an importer calls `{function.name}`, which reads `{each.name}`"
        return ""

    def _is_only_made_by_starts(self, variable: Variable) -> bool:
        return all(any(step.runs(binder) for step in self._starts) for binder in bindings(variable))

    def _note(self, risk: str) -> None:
        self.risk = self.risk or risk

    def _worker_reads(self, effects: Effects) -> dict[Place, set[str]]:
        for call in effects.of_kind(Kind.UNKNOWN):
            if isinstance(call, ast.Call) and self._script.code.library_name(call.func) in ("globals", "eval", "exec"):
                self._note(f"workers may read any global through {shown(call)}")
        return {each: fields for each, fields in effects.reads.items() if each not in self._unseeded}

    @functools.cached_property
    def _unseeded(self) -> list[str]:
        """The generators whose state a forked worker did not get from a seed of the script's either.

        `random` is seeded anew after a fork, and a loader seeds its workers itself.
        """
        script = self._script
        names = (script.code.library_name(vars(call)["func"]) for call in script.everything.of_kind(Kind.UNKNOWN))
        fresh = library.generators("random" if any(library.matches(name, _POOLS) for name in names) else "")
        seeds = script.everything.of_kind(Kind.SEEDS)
        seeded = [each for each, nodes in script.everything.writes.items() if any(node in seeds for node in nodes)]
        return [each for each in library.generators("") if each in fresh or each not in seeded]

    def _remembered(self, question: Callable[..., Iterable[T]], *arguments: object) -> list[T]:
        """An answer holds until more files are taken in."""
        key = question.__name__, len(self._script.reach.view.paths), *arguments
        if key not in self._answers:
            self._answers[key] = list(question(*arguments))
        return self._answers[key]

    def _sources(self, what: Place, fields: Collection[str], before: int) -> Iterator[Step]:
        """The steps that may give the place the value which it has before that index, latest first."""
        self._work_left -= before * (1 + len(self._script.changes_to(what, fields)))
        if self._work_left < 0:
            raise DeclinedError("the script reaches too much code to show what its workers need")
        for step in reversed(self._script.steps[:before]):
            nodes = [] if step.statement.is_guard else self._script.touches(step, what, fields)
            if any(not self._is_workers_own(step, node) for node in nodes):
                yield step
                if what in library.generators("") and self._only_seeds(step, what):
                    return

    def _only_seeds(self, step: Step, generator: Place) -> bool:
        seeds = step.effects.of_kind(Kind.SEEDS)
        return not step.has(ast.If) and any(node in seeds for node in step.effects.writes.get(generator, ()))

    def _is_workers_own(self, step: Step, node: ast.AST) -> bool:
        """Whether the step only seems to run the node, because it hands the function to workers."""
        function = function_of(node)
        is_special = getattr(function, "name", "").startswith("__") and getattr(function, "name", "") != "__init__"
        is_handed_over = step in self._starts and not any(
            isinstance(part, ast.Call) and function in self._script.code.definitions(part.func) for part in step.parts
        )
        return function in self._in_workers and (is_handed_over or is_special)

    def _closure(self, reads: _Reads, before: int, found: _Needed | None = None) -> _Needed:
        """The steps that give the places their values, and all that those need in turn."""
        found = found or {}
        pending = [(reads, before), *((step.effects.reads, step.index) for step in found)]
        seen: set[tuple[Place, frozenset[str], int]] = set()
        done: set[tuple[int, int]] = set()
        for places, limit in pending:  # grows
            is_new = (id(places), limit) not in done
            done.add((id(places), limit))
            for what, fields in places.items() if is_new else ():
                if what in library.INHERITED or (key := (what, frozenset(fields), limit)) in seen:
                    continue
                seen.add(key)
                pending += ((effects.reads, limit) for effects in self._remembered(self._at_import, *key[:2]))
                for step in self._remembered(self._sources, *key):
                    if step not in found:
                        found[step] = what
                        pending += [] if step in self._starts else self._remembered(self._needs_of, step, before)
        return found

    def _needs_of(self, step: Step, before: int) -> list[tuple[_Reads, int]]:
        """What it reads as it runs, and what the functions and objects that it stores read later."""
        effects = step.effects
        stored = [] if step.statement.keyword else [*effects.passed_on, *effects.classes]
        return [(effects.reads, step.index), (self._worker_reads(self._script.effects_of(stored)), before)]

    def _at_import(self, what: Place, fields: Collection[str]) -> list[Effects]:
        """Of the statements by which another module gives its own global a value."""
        script = self._script
        if not isinstance(what, Variable) or what.scope is script.file.tree:
            return []
        nodes = [
            node for node in (*bindings(what), *script.changes_to(what, fields)) if function_of(node) is what.scope
        ]
        tops = [top for top in dict.fromkeys(map(top_of, nodes)) if top in script.imported_statements]
        return [script.reach.of([top]) for top in tops]

    def _flaws_of(self, step: Step) -> list[Flaw]:
        if step not in self._flaws:
            found = [] if step.is_import else flaws(self._script, step, self._last_start)
            for generator in (each for each in library.generators("") if each in step.effects.reads):
                sources = [step, *self._sources(generator, [""], step.index)]
                if not any(self._only_seeds(source, generator) for source in sources):
                    found.append(Flaw(f"may get another value from {shown(step.effects.writes[generator][0])}"))
            self._flaws[step] = found
        return self._flaws[step]

    def _objections(self, needed: _Needed) -> Iterator[Flaw]:
        """Why workers that run these steps may not end up with what the parent had when it started them."""
        for step, what in sorted(needed.items(), key=lambda item: item[0] not in self._starts):
            name = _title(what)
            if step in self._starts:
                is_bound = isinstance(what, Variable) and what in step.effects.writes
                verb = "comes from" if is_bound else "may be changed by"
                yield Flaw(f"workers need {name}, which {verb} the code that starts processes", is_bound)
                continue
            if step.index > self._first_start and any(self._sources(what, [""], self._first_start)):
                yield Flaw(f"{name} changes between two starts, and workers would see only its last value", True)
            for flaw in self._flaws_of(step):
                yield Flaw(f"each worker would run the code for {name} again, and {flaw.text}", flaw.is_certain)

    def _keep(self, needed: _Needed, reads: _Reads) -> None:
        self.outside.update(step for step in needed if step not in self._starts)
        for places in (reads, *(step.effects.reads for step in needed)):
            for what, fields in places.items():
                self._read.setdefault(what, set()).update(fields)

    def _require(self, reads: _Reads) -> None:
        needed = self._closure(reads, self._last_start + 1)
        objections = list(self._objections(needed))
        for objection in (objection for objection in objections if objection.is_certain):
            raise DeclinedError(objection.text)
        self._note(objections[0].text if objections else "")
        self._keep(needed, reads)

    def _allow_for(self, reads: _Reads, *, quietly: bool = False) -> None:
        """For what workers may read. Steps with a flaw go under the guard, since that is the likelier to be right."""
        for what, fields in reads.items():
            needed = self._closure({what: fields}, self._last_start + 1)
            if objection := next(self._objections({s: w for s, w in needed.items() if s not in self.outside}), None):
                self._note("" if quietly else f"workers that need {_title(what)} would miss it: {objection.text}")
            else:
                self._keep(needed, {what: fields})

    def _keep_for_importers(self, names: Iterable[str]) -> None:
        script = self._script
        for variable in map(script.global_named, names):
            definitions = [binder for binder in bindings(variable) if isinstance(binder, Definition)]
            needed = self._closure({**script.effects_of(definitions).reads, variable: {""}}, len(script.steps))
            for step in (step for step in self._starts if needed.get(step) in step.effects.writes):
                raise DeclinedError(f"other modules need {_title(needed[step])}, which the starting code makes")
            self._keep(needed, {})

    def _check_imports(self) -> None:
        """Workers import the project's other modules again too."""
        script, later = self._script, self._script.steps[: self._last_start + 1]
        for what, fields in list(self._read.items()):
            for effects in self._at_import(what, fields):
                draws = [Flaw(f"may get another value from {shown(call)}") for call in effects.of_kind(Kind.DRAWS)]
                is_seeded = script.reach.of(vars(effects.roots[0])["file"].tree.body).of_kind(Kind.SEEDS)
                for flaw in (*value_flaws(script, effects, later), *([] if is_seeded else draws)):
                    self._note(f"each worker would run the code for {_title(what)} again, and {flaw.text}")
        for flaw in outward_flaws(script.reach.of(script.imported_statements)):
            self._note(f"each worker imports the project's modules again, and {flaw.text}" if flaw.is_certain else "")

    def _guard_late_imports(self) -> None:
        """An import amid the work, of names that only the work uses, stays amid it rather than split the guard."""
        script, work = self._script, list[Step]()
        guarded = [step for step in script.steps if step not in self.outside]
        for step in script.steps[: guarded[-1].index]:
            if step not in self.outside:
                work.append(step)
            elif step.is_import and not all(commutes(script, step, other) for other in work):
                variables = [each for each in step.effects.writes if isinstance(each, Variable)]
                uses = [script.reach.view.mentions(each) for each in variables]
                if all(uses) and all(script.is_part_of(use, guarded) for each in uses for use in each):
                    rest = self.outside - {step}
                    if not script.late_load([step], rest) or not any(map(script.is_changed_anywhere, self._read)):
                        self.outside = rest

    def _check_late_loads(self) -> None:
        """A plugin that only the parent loads does not register itself in the workers."""
        script = self._script
        guarded = [step for step in script.steps[: self._last_start + 1] if step not in self.outside]
        if not self.risk and (load := script.late_load(guarded, self.outside)):
            for what in filter(script.is_changed_anywhere, self._read):
                self._note(f"workers miss any change to {_title(what)} by the module that {place(load)} loads")

    def _keep_what_reads_best(self) -> None:
        """Definitions, constants and settings stay where they are, if that is harmless, as does what saves a guard."""
        steps = self._script.steps
        for step in steps:
            if step not in self.outside and self._is_declaration(step):
                self._offer([step])
        work: list[Step] = []
        for step in steps:
            if step not in self.outside:
                work.append(step)
                continue
            is_preamble = not any(other not in self.outside for other in steps[: work[0].index]) if work else False
            is_in_the_way = not all(commutes(self._script, step, other) for other in work)
            is_short = all(other.index < self._first_start and _is_light(other) for other in work)
            if work and is_short and (is_preamble or is_in_the_way) and self._offer(work):
                work = []

    def _offer(self, steps: list[Step]) -> bool:
        """Keep the steps outside, if they and all that they need can stay there harmlessly."""
        needed = self._closure({}, 0, dict.fromkeys(steps, ""))
        new = [step for step in needed if step not in self.outside]
        if not all(map(self._is_harmless, new)):
            aliases = [part for part in steps[0].parts if isinstance(part, ast.alias) and part.name == "*"]
            self._note(
                f"workers miss the names that {place(aliases[0])} imports"
                if aliases and not _is_optional_import(steps[0])
                else ""
            )
            if not _is_optional_import(steps[0]) or any(step in self._starts for step in new):
                return False
            for step in new:
                self._note(
                    next((f"each worker runs the imports again, and {f.text}" for f in self._flaws_of(step)), "")
                )
        self.outside.update(new)
        return True

    def _is_harmless(self, step: Step) -> bool:
        if step in self._starts or step.statement.is_guard:
            return False
        for what, fields in self._read.items():
            is_late = step.index > self._last_start and what not in library.INHERITED
            if is_late and self._script.touches(step, what, fields) and any(self._sources(what, fields, step.index)):
                return False
        if step.statement.keyword:  # no worker uses what its decorators and defaults give
            return not any(outward_flaws(step.effects))
        return not self._flaws_of(step) and settings_of("os.chdir") not in step.effects.writes

    def _is_declaration(self, step: Step) -> bool:
        if step.statement.is_guard or step.has(ast.For, ast.While, ast.With):
            return bool(step.statement.keyword)
        if step.statement.keyword or step.has(ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef):
            return True
        first = step.nodes[0]
        if isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant):
            return not step.index
        names = [each.name for each in step.effects.writes if isinstance(each, Variable)]
        is_constant = bool(names) and all(name.isupper() or name.startswith("__") for name in names)
        is_fixed = all(len(bindings(self._script.global_named(name))) == 1 for name in names)
        is_setting = not names and bool(step.effects.writes or step.effects.of_kind(Kind.SETS))
        is_logger = bool(step.effects.of_kind(Kind.GIVES_SETTINGS))
        is_early = all(other in self.outside for other in self._script.steps[: step.index])
        is_kept = (is_constant and is_fixed) or (is_early and (is_constant or is_logger or is_setting))
        if not is_kept or not _is_light(step) or step.effects.of_kind(Kind.SEEDS, Kind.DRAWS):
            return False
        return self.outside.issuperset(self._closure(step.effects.reads, step.index))


def _is_optional_import(step: Step) -> bool:
    return isinstance(step.nodes[0], ast.Try) and isinstance(step.nodes[0].body[0], ast.Import | ast.ImportFrom)


def _is_light(step: Step) -> bool:
    """Whether repeating it in each worker costs next to nothing."""
    calls_own = step.effects.makes_calls and any(isinstance(each, Function) for each in step.effects.functions)
    is_slow = any(last_name(call) == "sleep" for call in step.effects.of_kind(Kind.PURE))
    return not (
        calls_own or is_slow or step.has(ast.For, ast.While) or step.effects.of_kind(Kind.READS_FILE, Kind.LOOKS)
    )

"""Decides which top-level statements stay outside the `__main__` guard, for workers and importers to run."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

import libcst as cst

from mplint.fixes.editing.nodes import assignment, dotted, is_docstring, last_name, only_small, root_name
from mplint.fixes.editing.rewrite import DeclinedError
from mplint.fixes.editing.scopes import descendants
from mplint.fixes.guarding.effects import Effects, Script

_CONFIGURES = re.compile(
    r"set(?:_(?!device|start_method)\w+|[A-Z]\w*|recursionlimit|default|err|locale)|basicConfig|use|\w*filter(?:warnings)?"
    r"|(?:register|configure|disable|enable|patch|use)(?:_\w+)?"
)
_FILLS = frozenset({"append", "insert", "extend", "update", "add"})
_PLAIN_VALUES = frozenset(
    {"getLogger", "compile", "namedtuple", "NamedTuple", "TypeVar", "NewType", "frozenset", "Path", "partial"}
    | {"dirname", "abspath", "realpath", "resolve", "join"}
)
_SHARED = frozenset(
    {"Lock", "RLock", "Queue", "JoinableQueue", "SimpleQueue", "Value", "RawValue", "Array", "RawArray", "Event"}
    | {"Semaphore", "BoundedSemaphore", "Condition", "Barrier", "Pipe", "Manager", "share_memory", "share_memory_"}
)


class GuardPlan:
    def __init__(
        self, script: Script, starts: Collection[Effects], for_workers: Iterable[str], for_importers: Iterable[str]
    ) -> None:
        self._script, self._starts = script, starts
        self._order = {step: index for index, step in enumerate(script.steps)}
        self._last_start = max(self._order[step] for step in starts)
        self.outside: set[Effects] = set()
        self.risk = ""
        for name in sorted(script.reached(for_workers)):
            self._require(name, "workers")
        self._note_risks()
        for name in sorted(script.reached(for_importers)):
            self._require(name, "other modules")
        for step in script.steps:
            if self._belongs_outside(step):
                self._offer([step])
        # The analysis may not have seen where a class, or a function that is passed around, ends up.
        passed = {name for step in script.steps for name in step.passes_on}
        roaming = [
            name
            for step in script.steps
            if (name := step.statement.defined_name) and (name in passed or step.statement.keyword == "class")
        ]
        for name in sorted(script.reached(roaming)):
            self._offer(self._sources(name, self._last_start), quietly=True)

    def _sources(self, name: str, before: int) -> list[Effects]:
        changers = [step for step in self._script.changers(name) if not step.statement.is_guard]
        return [
            step
            for step in changers
            if self._order[step] <= before and (name in step.binds or step not in self._starts)
        ]

    def _with_sources(self, steps: Iterable[Effects]) -> set[Effects]:
        """The steps and every earlier one that they need."""
        found, pending = set(), list(steps)
        while pending:
            if (step := pending.pop()) not in found and step not in self.outside:
                found.add(step)
                names = step.reads if self._only_defines(step) else self._script.reached(step.reads)
                pending += (source for name in names for source in self._sources(name, self._order[step] - 1))
        return found

    @staticmethod
    def _only_defines(step: Effects) -> bool:
        return bool(step.statement.keyword) and not step.calls and not getattr(step.statement.node, "decorators", ())

    def _require(self, name: str, who: str) -> None:
        before = self._last_start if who == "workers" else len(self._order)
        steps = self._with_sources(self._sources(name, before))
        if any(step in self._starts for step in steps):
            raise DeclinedError(f"{who} need `{name}`, which comes from the code that starts processes")
        if who == "workers" and any(
            last_name(call) in _SHARED and not self._is_for_threads(call) for step in steps for call in step.calls
        ):
            raise DeclinedError(f"workers would each make their own `{name}`; pass it to them as an argument")
        self.outside |= steps

    def _is_for_threads(self, call: cst.Call) -> bool:
        root = dotted(root_name(call))
        meanings = (step.imports.get(root, "") for step in self._script.binders(root))
        return any(meaning.partition(".")[0] in ("threading", "queue", "asyncio") for meaning in meanings)

    def _note_risks(self) -> None:
        first_start = min(self._order[step] for step in self._starts)
        for step in sorted(self.outside, key=self._order.__getitem__):
            names = sorted(step.binds or step.changes)
            what = f"`{names[0]}`" if names else "a value"
            rebinds = (other for name in step.changes - self._script.imported for other in self._script.binders(name))
            if self._order[step] > first_start and any(self._order[other] < first_start for other in rebinds):
                raise DeclinedError(f"{what} changes between two starts, and workers would see only its last value")
            if step.cannot_be_repeated:
                raise DeclinedError(f"each worker would run the code for {what} again, and that prints or writes files")
            if step.may_vary:
                self.risk = f"each worker computes {what} again, and may get another value"
                for seed in filter(_is_seeding, self._script.steps[: self._order[step]]):
                    self._offer([seed])
            elif step.is_noisy:
                self.risk = f"each worker runs the code for {what} again, with its output"

    def _offer(self, steps: Iterable[Effects], *, quietly: bool = False) -> None:
        """Keep the steps outside, if all that they need can stay there harmlessly."""
        steps = list(steps)
        needed = self._with_sources(steps)
        extra = needed if quietly else needed.difference(steps)
        is_harmless = not any(step.is_noisy or _is_costly(step, quietly) for step in extra)
        if is_harmless and not any(step in self._starts for step in needed):
            self.outside |= needed

    def _belongs_outside(self, step: Effects) -> bool:
        statement = step.statement
        if statement.is_guard:
            return False
        if statement.keyword or (is_docstring(statement.node) and not self._order[step]):
            return True
        smalls = [node for node in descendants(statement.node) if isinstance(node, cst.BaseSmallStatement)]
        smalls = [node for node in smalls if statement.names.scope_of[node].kind == "module"]
        if isinstance(statement.node, cst.For | cst.While | cst.With):
            return False
        defines = any(item.role in ("define", "import") for item in statement.names.mentions)
        if defines and isinstance(statement.node, cst.If | cst.Try):
            # Such as an optional import that warns when it fails.
            return all(
                self._is_setup(step, small) or isinstance(small, cst.Expr | cst.Assign | cst.Raise) for small in smalls
            ) and self._is_self_contained(step)
        return self._is_self_contained(step) and all(self._is_setup(step, small) for small in smalls)

    def _is_self_contained(self, step: Effects) -> bool:
        if re.search(r"\bsys\.path\b", step.statement.text[step.statement.start : step.statement.end]):
            return True  # later imports depend on it
        return self._with_sources([step]) <= {step}

    def _is_setup(self, step: Effects, small: cst.BaseSmallStatement) -> bool:
        if isinstance(small, cst.Import | cst.ImportFrom | cst.Pass):
            return True
        pair = assignment(small)
        subject = pair[0] if pair else small.value if isinstance(small, cst.Expr) else None
        is_library = subject is not None and dotted(root_name(subject)) in self._script.imported
        if isinstance(subject, cst.Call):
            name = last_name(subject)
            configures = name in _FILLS or bool(_CONFIGURES.fullmatch(name))
            return is_library and configures and not step.is_noisy
        if pair and not isinstance(subject, cst.Name | cst.Tuple):
            return is_library and not dotted(subject).startswith("sys.std") and not step.is_noisy
        is_plain = all(last_name(call) in _PLAIN_VALUES for call in step.calls)
        is_constant = all(name.isupper() or name.startswith("__") for name in step.binds)
        is_in_preamble = all(other in self.outside for other in self._script.steps[: self._order[step]])
        is_fixed = all(self._script.changers(name) == [step] for name in step.binds)
        # Lower-case data that only the work itself reads goes with the work.
        is_read_by_definitions = any(step.binds & other.later_reads for other in self._script.steps)
        is_kept = is_constant or (is_in_preamble and (is_read_by_definitions or self._precedes_definition(step)))
        return bool(pair) and is_plain and is_kept and (is_fixed or is_in_preamble)

    def _precedes_definition(self, step: Effects) -> bool:
        for later in self._script.steps[self._order[step] + 1 :]:
            if later.statement.keyword or later.imports:
                return True
            if not assignment(only_small(later.statement.node)) or later.calls:
                return False
        return False


def _is_seeding(step: Effects) -> bool:
    return not step.statement.keyword and any("seed" in last_name(call) for call in step.calls)


def _is_costly(step: Effects, is_guess: bool) -> bool:
    """On a mere guess that workers need it, nothing that builds models or loads data is repeated in each of them."""
    cheap = re.compile(
        r"ArgumentParser|add_\w+|parse_\w*args|device|is_available|get(?:env)?|len|int|float|str|sorted|range|dict|set|list|enumerate"
    )
    names = (last_name(call) for call in step.calls)
    return (
        is_guess
        and not step.statement.keyword
        and not all(name in _PLAIN_VALUES or cheap.fullmatch(name) for name in names)
    )

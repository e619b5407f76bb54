"""Applies fixes in memory, in rounds, and keeps only those that a new analysis shows to be cures."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import libcst as cst

from mplint.base.finding import Finding, Span
from mplint.fixes.codemods import edits_of, propose
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.editing.splice import apply_edits
from mplint.fixes.plan import Change, FixPlan
from mplint.ir.stack import with_deep_stack
from mplint.workspace.source import SourceError
from mplint.workspace.tree import Project

MAX_ROUNDS = 10
#: A hoisted function may carry a lambda that was hidden in its closure, and that one another.
MAX_FOLLOW_UPS = 3
#: Each costs an analysis of the whole project.
MAX_FAILED_TRIALS = 24
#: What such a fix leaves at the same place may be the next of its kind: another closure, or another pool.
_CURED_IN_STEPS = ("MP101", "MP102", "MP103", "MP202")

Check = Callable[[Project], list[Finding]]
#: A finding, told from others in a way that survives edits around it.
_Identity = tuple[Path, str, str]
_Key = tuple[_Identity, int]
_Place = tuple[str, Span]
_Proposal = tuple[Finding, Rewrite]


@dataclass(frozen=True)
class _State:
    project: Project
    contents: dict[Path, bytes]
    selected: list[Finding]
    everything: list[Finding]


class _RejectedError(Exception):
    def __init__(self, reason: str, blamed: dict[_Place, str] | None = None) -> None:
        """`blamed` has the fixes that are plainly at fault, each with its own reason."""
        super().__init__(reason)
        self.blamed = blamed or {}


def _place(finding: Finding) -> _Place:
    return finding.code, finding.span


def _identity(project: Project, finding: Finding) -> _Identity:
    span = finding.span
    if finding.code == "MP001":
        return span.path, finding.code, ""
    row = project.source(span.path).line(span.start.row, span.cell)
    code = row[span.start.column - 1 : span.end.column - 1 if span.end.row == span.start.row else None]
    return span.path, finding.code, code


def _identities(project: Project, findings: Sequence[Finding]) -> Counter[_Identity]:
    return Counter(_identity(project, finding) for finding in findings)


def _totals(findings: Sequence[Finding]) -> Counter[tuple[Path, str]]:
    return Counter((finding.span.path, finding.code) for finding in findings)


class Runner:
    def __init__(self, *, unsafe: bool, recheck: Check, recheck_all: Check, writable: Callable[[Path], bool]) -> None:
        self._unsafe, self._recheck, self._recheck_all, self._writable = unsafe, recheck, recheck_all, writable
        #: Why each fix failed. Namesakes, such as two methods' `collate`, are told apart by their order in the file.
        self._rejected: dict[_Key, str] = {}
        self._failed_trials = 0

    def run(self, project: Project, findings: Sequence[Finding]) -> FixPlan:
        state = _State(project, {}, list(findings), self._recheck_all(project))
        for _ in range(MAX_ROUNDS):
            batch = self._batch(state)
            if not batch:
                break
            if after := self._apply_all_that_work(state, batch):
                state = after
        changes = [Change(path, project.raw(path), data) for path, data in sorted(state.contents.items())]

        def outcome_without(unwritten: Collection[Path]) -> tuple[int, list[Finding]]:
            written = project.with_overlay(
                {path: data for path, data in state.contents.items() if path not in unwritten}
            )
            left = [finding for finding, _ in propose(written, self._recheck(written))]
            return max(len(findings) - len(left), 0), left

        remaining = [finding for finding, _ in self._proposals(state)]
        return FixPlan(changes, max(len(findings) - len(remaining), 0), remaining, outcome_without)

    def _proposals(self, state: _State) -> list[tuple[Finding, Rewrite | None]]:
        result = []
        for key, (finding, rewrite) in zip(self._keys(state), propose(state.project, state.selected), strict=True):
            reason = self._rejected.get(key, "")
            if rewrite and not self._writable(rewrite.path):
                reason = f"the fix would edit {rewrite.path.name}, which is outside the given paths"
            result.append(
                (replace(finding, fix=None, no_fix_reason=reason), None) if reason and rewrite else (finding, rewrite)
            )
        return result

    def _keys(self, state: _State) -> list[_Key]:
        seen: Counter[_Identity] = Counter()
        keys = []
        for finding in state.selected:
            identity = _identity(state.project, finding)
            keys.append((identity, seen[identity]))
            seen[identity] += 1
        return keys

    def _batch(self, state: _State, wanted: Collection[_Identity] | None = None) -> list[_Proposal]:
        """The fixes that may be applied and do not overlap. The others wait for the next round."""
        allowed = [
            (finding, rewrite)
            for finding, rewrite in self._proposals(state)
            if rewrite
            and (self._unsafe or not rewrite.risk)
            and (wanted is None or _identity(state.project, finding) in wanted)
        ]
        batch: list[_Proposal] = []
        # A guard decides which globals workers have, and the other fixes go by that.
        for finding, rewrite in sorted(allowed, key=lambda item: item[0].code != "MP201"):
            if not any(rewrite.conflicts_with(other) for _, other in batch):
                batch.append((finding, rewrite))
        return batch

    def _apply_all_that_work(self, state: _State, batch: list[_Proposal]) -> _State | None:
        """Each trial costs an analysis, so try everything at once, then without those to blame, else by halves."""
        accepted: list[_Proposal] = []
        result, pending = None, [batch]
        keys = dict(zip(map(_place, state.selected), self._keys(state), strict=True))
        failures: dict[_Place, str] = {}
        while pending:
            group = pending.pop()
            if self._failed_trials >= MAX_FAILED_TRIALS:
                failures |= {_place(finding): "too many fixes failed to check this one too" for finding, _ in group}
                continue
            try:
                result = self._try(state, accepted + group)
                accepted += group
            except _RejectedError as rejection:
                self._failed_trials += 1
                places = [_place(finding) for finding, _ in group]
                blamed = {place: rejection.blamed[place] for place in places if place in rejection.blamed}
                failures |= blamed or ({places[0]: str(rejection)} if len(group) == 1 else {})
                rest = [item for item in group if _place(item[0]) not in failures]
                middle = 0 if blamed else len(rest) // 2
                pending += filter(None, [rest[middle:], rest[:middle]])
        # A guard that failed in an earlier round gets another try once its file has changed.
        changed = {rewrite.path for _, rewrite in accepted}
        self._rejected = {
            key: reason for key, reason in self._rejected.items() if key[0][0] not in changed or key[0][1] != "MP201"
        }
        self._remember(keys, failures, {_place(finding) for finding, _ in accepted})
        return result

    def _remember(self, keys: dict[_Place, _Key], failures: dict[_Place, str], fixed: set[_Place]) -> None:
        """Record the failures, under the keys that they have now that the fixed findings are gone."""
        reasons = {place: failures.get(place) or self._rejected.get(key) for place, key in keys.items()}
        self._rejected = {}
        seen: Counter[_Identity] = Counter()
        for place, (identity, _) in keys.items():
            if place not in fixed:
                if reason := reasons[place]:
                    self._rejected[identity, seen[identity]] = reason
                seen[identity] += 1

    def _try(self, state: _State, batch: list[_Proposal]) -> _State:
        fixed = [finding for finding, _ in batch]
        expected = _identities(state.project, state.everything) - _identities(state.project, fixed)
        limits = _totals(state.everything) - _totals(fixed)
        after = self._apply(state, batch)
        for follow_up in range(MAX_FOLLOW_UPS + 1):
            unexpected = _identities(after.project, after.everything) - expected
            excess = _totals(after.everything) - limits
            survivors = [finding for finding in fixed if _identity(state.project, finding) in unexpected]
            if not excess and not survivors:
                _check_nothing_is_hidden(state, after, batch)
                return after
            # The text of a finding can change with a fix, so only one that also raises its file's count is new.
            new = {identity for identity in unexpected if identity[:2] in excess}
            next_batch = self._batch(after, new) if follow_up < MAX_FOLLOW_UPS else []
            if not next_batch or any(finding.code not in _CURED_IN_STEPS for finding in survivors):
                break
            after = self._apply(after, next_batch)
        culprits = [finding for finding in after.everything if _identity(after.project, finding) in new]
        raise _rejection(state.project, after.project, batch, survivors, culprits)

    def _apply(self, state: _State, batch: list[_Proposal]) -> _State:
        contents = {}
        for path in dict.fromkeys(rewrite.path for _, rewrite in batch):
            replacements = [item for _, rewrite in batch if rewrite.path == path for item in rewrite.replacements]
            try:
                edits = edits_of(state.project, path, replacements)
                contents[path] = apply_edits(state.project.source(path), state.project.raw(path), edits)
            except DeclinedError as refusal:
                raise _RejectedError(str(refusal)) from None
        project = state.project.with_overlay(contents)
        for path in contents:
            if not _is_still_valid(state.project, project, path):
                raise _RejectedError("the rewritten file would not compile; please report this")
        try:
            everything = self._recheck_all(project)
        except Exception as error:
            if not isinstance(error.__cause__ or error, MemoryError):
                raise
            raise _RejectedError("the fix could not be checked: there is too little memory") from None
        return _State(project, state.contents | contents, self._recheck(project), everything)


def _check_nothing_is_hidden(before: _State, after: _State, batch: list[_Proposal]) -> None:
    """A setting that cures one script must not silence the finding of another, which may never run it."""
    setters = [finding for finding, _ in batch if finding.code == "MP502"]
    gone = _totals(before.everything) - _totals(after.everything) - _totals(setters) if setters else Counter()
    for path in (path for path, code in gone if code == "MP502" and all(path != each.span.path for each in setters)):
        reason = f"the setting would also silence the finding in {path.name}, which has to be fixed with it"
        raise _RejectedError(reason, dict.fromkeys(map(_place, setters), reason))


def _rejection(
    before: Project, after: Project, batch: list[_Proposal], survivors: list[Finding], new: list[Finding]
) -> _RejectedError:
    def consequence(finding: Finding) -> str:
        return f"the rewrite was tried, and led to {finding.code} in {finding.span.path.name}: {finding.message}"

    uncured = "the rewrite was tried, and did not cure it"
    namesakes = _identities(before, [finding for finding, _ in batch])
    blamed = {_place(finding): uncured for finding in survivors if namesakes[_identity(before, finding)] == 1}
    for culprit in new:
        # A fix is to blame if the new finding's trace goes through a row that the fix wrote.
        for span in (culprit.span, *(step.span for step in culprit.trace)):
            row = after.source(span.path).line(span.start.row, span.cell).strip()
            for finding, rewrite in batch if row not in before.source(span.path).text else ():
                texts = (item.text.strip() for item in rewrite.replacements if item.start < item.end)
                if rewrite.path == span.path and any("(" in text and (text in row or row in text) for text in texts):
                    blamed.setdefault(_place(finding), consequence(culprit))
    return _RejectedError(consequence(new[0]) if new and not survivors else uncured, blamed)


def _is_still_valid(before: Project, after: Project, path: Path) -> bool:
    try:
        text = after.source(path).text
    except SourceError:
        return False
    if path not in after.code_files:
        return bool(after.configs.documents(path))
    if _compiles(text) or _compiles(before.source(path).text):
        return _compiles(text)
    # Syntax that is newer than this interpreter, or a notebook's top-level `await`.
    try:
        with_deep_stack(lambda: cst.parse_module(text))
    except (cst.ParserSyntaxError, cst.CSTValidationError):
        return False
    return True


def _compiles(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "<fixed>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True

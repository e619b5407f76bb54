"""The findings of a whole project, taken from the cache when nothing that they depend on has changed."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mplint.base.finding import Edit, Finding, Fix, Position, Span, Step
from mplint.driver.cache import Store
from mplint.driver.merging import distinct
from mplint.workspace.relevance import may_have_findings
from mplint.workspace.source import SourceError
from mplint.workspace.tree import Project

if TYPE_CHECKING:
    from mplint.driver.analysis import Analyser

UNREADABLE = "MP001"


@dataclass(frozen=True)
class Effort:
    """How a run is carried out. None of this changes its findings."""

    jobs: int = 1
    store: Store | None = None
    exhaustive: bool = False
    progress: Callable[[str], None] | None = None


@dataclass(frozen=True)
class Analysis:
    #: Before paths, comments and the baseline are applied, and without fixes.
    findings: list[Finding]
    #: Configs that look relevant and cannot be parsed. They warn, since a template or a data file may be meant.
    skipped_configs: list[Finding]
    targets: str
    #: The file of each place that a work limit kept from being analysed in full.
    undecided: list[Path]


class Results:
    def __init__(self, project: Project, effort: Effort, *, remember: bool = True) -> None:
        self.project = project
        self._effort = effort
        self._store = effort.store if remember else None

    @functools.cached_property
    def analysis(self) -> Analysis:
        if self._store is None:
            return self._analyse()
        if cached := self._recall("findings", self._inputs):
            return _decode_analysis(cached)
        analysis = self._analyse()
        self._remember("findings", self._inputs, analysis)
        return analysis

    def with_fixes(self, findings: Sequence[Finding]) -> list[Finding]:
        if not findings:
            return []
        which = self._inputs + hashlib.sha256(_encode(findings)).hexdigest() if self._store else ""
        if cached := self._recall("fixes", which):
            return _decode(cached)
        from mplint.fixes import attach_fixes

        fixable = attach_fixes(self.project, findings)
        self._remember("fixes", which, fixable)
        return fixable

    def _analyse(self) -> Analysis:
        project, codes = self.project, self.project.settings.codes
        outcomes = self._outcomes()
        findings = distinct(finding for found, _ in outcomes for finding in found)
        if UNREADABLE in codes:
            # The engine only meets files that mention something; one that cannot be read mentions nothing.
            errors = [*filter(None, map(project.problem, project.code_files))]
            errors += (SourceError(folder, cause) for folder, cause in project.listing.closed.items())
            paths = {error.path for error in errors}
            findings = [found for found in findings if found.span.path not in paths] + [*map(unreadable, errors)]
        skipped = sorted(map(unreadable, project.configs.problems.values()), key=order)
        undecided = [path for _, paths in outcomes for path in paths]
        return Analysis(sorted(findings, key=order), skipped, project.targets.describe(), undecided)

    def _outcomes(self) -> list[tuple[list[Finding], list[Path]]]:
        """The findings and the undecided places of each part. One that no edit has touched is not analysed again."""
        from mplint.driver import edits
        from mplint.workspace.parts import parts_of

        earlier = (self._recall("parts", self._surroundings) if self._store else None) or {}
        outcomes, records = [], {}
        for part in parts_of(self.project):
            name = hashlib.sha256(ascii([*map(str, part.code_files)]).encode()).hexdigest()
            record = earlier.get(name)
            if record and edits.are_harmless(part, self._digests, record["footprint"]):
                outcomes.append((_decode(record["findings"]), [*map(Path, record["undecided"])]))
                records[name] = record
            elif self._effort.exhaustive or may_have_findings(part):
                outcome = self._analyser.examine(part, part.settings.codes)
                outcomes.append(outcome)
                if self._store:
                    records[name] = {**outcome._asdict(), "footprint": edits.record(part, self._digests)}
        if self._store and records != earlier:
            self._remember("parts", self._surroundings, records)
        return outcomes

    @functools.cached_property
    def _analyser(self) -> Analyser:
        from mplint.driver.analysis import Analyser

        effort = self._effort
        return Analyser(self.project, effort.jobs, effort.store, effort.exhaustive, effort.progress)

    def _recall(self, kind: str, wanted: str) -> Any:
        entry = self._store and self._store.get(self._key(kind))
        stamp, _, body = (entry or b"").partition(b"\n")
        return json.loads(body) if entry and stamp.decode() == wanted else None

    def _remember(self, kind: str, stamp: str, value: object) -> None:
        if self._store:
            self._store.put(self._key(kind), f"{stamp}\n".encode() + _encode(value))
            self._store.prune()

    def _key(self, kind: str) -> str:
        """One entry for a project and its settings, so that edits do not make the cache grow."""
        return ascii((kind, str(self.project.root), self.project.settings.analysis_key, self._effort.exhaustive))

    @functools.cached_property
    def _digests(self) -> dict[Path, str]:
        """Of contents, not of time stamps, which miss a quick edit and change with every checkout."""
        project, digests = self.project, {}
        for path in (*project.code_files, *project.other_files, *project.metadata_files):
            try:
                digests[path] = hashlib.sha256(project.raw(path)).hexdigest()
            except SourceError as error:
                digests[path] = ascii(error.args)
        return digests

    @functools.cached_property
    def _surroundings(self) -> str:
        """A digest of everything but the code files."""
        project = self.project
        others = [
            [(str(p), self._digests[p]) for p in files] for files in (project.other_files, project.metadata_files)
        ]
        listed = sorted(project.listing.closed.items()), others, project.releases
        return hashlib.sha256(ascii(listed).encode()).hexdigest()

    @functools.cached_property
    def _inputs(self) -> str:
        listed = self._surroundings, [*map(str, self._digests)], [*self._digests.values()]
        return hashlib.sha256(ascii(listed).encode()).hexdigest()


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 8)


def describe_fault(error: Exception) -> str:
    """One line about a failure inside mplint."""
    path = getattr(error, "path", None)
    cause = error.__cause__ or error
    if isinstance(cause, MemoryError):
        return f"ran out of memory{f' on {path}' if path else ''}; under `ulimit -v`, allow at least 1 GB"
    return (
        f"mplint failed{f' on {path}' if path else ''} ({type(cause).__name__}: {cause}). This is a bug in mplint; "
        "please report it, with the traceback that `MPLINT_DEBUG=1 mplint` prints"
    )


def unreadable(error: SourceError) -> Finding:
    place = Position(error.row, error.column)
    return Finding(
        code=UNREADABLE,
        message=f"this file was not checked: {error.cause}",
        span=Span(error.path, place, place),
        advice="mend the file, or leave it out with the `exclude` setting",
    )


def order(finding: Finding) -> tuple[str, int, Position, str, str]:
    span = finding.span
    return span.path.as_posix(), span.cell or 0, span.start, finding.code, finding.message


def _encode(value: object) -> bytes:
    def plain(part: Any) -> object:
        if dataclasses.is_dataclass(part):
            return {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
        return str(part) if isinstance(part, Path) else dict(part)

    return json.dumps(value, default=plain).encode()


def _decode_analysis(stored: dict[str, Any]) -> Analysis:
    return Analysis(
        _decode(stored["findings"]),
        _decode(stored["skipped_configs"]),
        stored["targets"],
        [*map(Path, stored["undecided"])],
    )


def _decode(rows: list[dict[str, Any]]) -> list[Finding]:
    def placed(row: dict[str, Any]) -> dict[str, Any]:
        return {**row, "start": Position(**row["start"]), "end": Position(**row["end"])}

    def span(row: dict[str, Any]) -> Span:
        return Span(**{**placed(row), "path": Path(row["path"])})

    def fix(row: dict[str, Any]) -> Fix:
        edits = tuple(Edit(**placed(edit)) for edit in row["edits"])
        return Fix(**{**row, "edits": edits, "path": row["path"] and Path(row["path"])})

    return [
        Finding(
            **{
                **row,
                "span": span(row["span"]),
                "trace": tuple(Step(span(step["span"]), step["note"]) for step in row["trace"]),
                "boundary": row["boundary"] and span(row["boundary"]),
                "fix": row["fix"] and fix(row["fix"]),
            }
        )
        for row in rows
    ]

"""What a project's YAML, JSON and TOML files say: worker counts, and classes named by a dotted string."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from mplint.base.finding import Span
from mplint.base.reading import MAX_DEPTH
from mplint.workspace.documents import Node, Scalar, mappings, read_documents
from mplint.workspace.files import Files
from mplint.workspace.source import Source, SourceError
from mplint.workspace.walk import CONFIG_SUFFIXES

_SPLIT = r"(?:train|training|val|valid|validation|eval|test|predict|infer|inference)"
_LOADER = r"(?:data|dataset|loader|dataloader|data_loader|dl)"
_LOADER_KEY = re.compile(
    rf"(?:{_SPLIT}_)?(?:(?:{_LOADER}_)?num_?workers?|(?:(?:num|n)_)?{_LOADER}_workers|(?:num_)?workers?(?=_per_))"
    rf"(?:_per_(?:gpu|device))?(?:_{_SPLIT})?|num_{_SPLIT}_workers"
)
# Servers and schedulers use these too, so they count only beside a sign of a data loader.
_VAGUE_KEY = re.compile(rf"(?:{_SPLIT}_)?(?:n_?)?workers")
_LOADER_SIGN = re.compile(r"batch|pin_memory|shuffle|drop_last|epochs")
_LOADER_SECTION = re.compile(rf"(?:{_SPLIT}_)?{_LOADER}s?|datamodule")
_OTHER_SECTION = re.compile(
    r"(?:^|_)(?:gunicorn|uvicorn|hypercorn|celery|dask|ray|rllib|scaling|spark|cluster|server|serving|pytest)(?:_|$)"
)
# Files of other tools, and the copies of a config that a finished run leaves behind.
_NOT_A_CONFIG = re.compile(
    r"(?:^|/)(?:\.[^/]+|wandb/(?:offline-)?run-[^/]+|mlruns|lightning_logs|checkpoint-\d+)/"
    r"|(?:^|/)(?:\.[^/]+|[^/]*[-.]lock\.\w+|pylock\.toml|(?:docker-)?compose[^/]*|azure-pipelines[^/]*"
    r"|package\.json|databricks\.yml)$"
)
_WORKER_WORD = rb"""(?:orker|ORKER)[\w-]{0,40}["']?[ \t]*[:=]"""
# Helm, Jinja and their kin. Such a file only becomes a config once it is rendered.
_TEMPLATE_TAG = re.compile(rb"\{\{.*\}\}|\{%.*%\}|<%.*%>")
_TARGET_KEYS = ("_target_", "target")


@dataclass(frozen=True)
class WorkerSetting:
    #: The number.
    span: Span
    key: str
    count: int
    #: The key of the mapping that holds it.
    section: str


@dataclass(frozen=True, eq=False)
class ConfiguredClass:
    #: The dotted name, as written.
    span: Span
    name: str
    arguments: Mapping[str, ConfiguredClass | Scalar]


class ConfigFiles:
    def __init__(self, project: Files) -> None:
        self._project = project
        self._documents: dict[Path, list[Node]] = {}
        #: The files that looked relevant and could not be parsed.
        self.problems: dict[Path, SourceError] = {}
        self.paths = tuple(
            path
            for path in project.other_files
            if path.suffix.lower() in CONFIG_SUFFIXES
            and not _NOT_A_CONFIG.search(path.relative_to(project.root).as_posix())
        )

    def documents(self, path: Path) -> list[Node]:
        """The parsed file; nothing if it is broken, which `problems` then records."""
        if path not in self._documents:
            try:
                self._documents[path] = read_documents(self._project.source(path))
            except SourceError as error:
                self._documents[path] = []
                if not _TEMPLATE_TAG.search(self._project.data(path)):
                    self.problems[path] = error
        return self._documents[path]

    def problem(self, path: Path) -> SourceError | None:
        """Why a config cannot be read, or cannot be parsed although it mentions a worker count."""
        if not self._project.problem(path) and not re.search(_WORKER_WORD, self._project.data(path)):
            return None
        self.documents(path)
        return self.problems.get(path)

    @functools.cached_property
    def worker_settings(self) -> tuple[WorkerSetting, ...]:
        found: dict[Span, WorkerSetting] = {}
        for source, document in self._mentioning(_WORKER_WORD):
            for section, key, node in _worker_counts(document):
                if type(node.value) is int:
                    span = source.span_of(node.start, node.end)
                    found.setdefault(span, WorkerSetting(span, key, node.value, section))
        return tuple(found[span] for span in sorted(found))

    @functools.cached_property
    def classes(self) -> tuple[ConfiguredClass, ...]:
        built: dict[Node, ConfiguredClass | None] = {}
        for source, document in self._mentioning(rb"""target_?["']?[ \t]*:[ \t]*["']?\w+\.\w"""):
            for _, node in mappings(document):
                _configured_class(source, node, built, 0)
        return tuple(sorted(filter(None, built.values()), key=lambda found: found.span))

    def _mentioning(self, pattern: bytes) -> Iterator[tuple[Source, Node]]:
        for path in self.paths:
            if re.search(pattern, self._project.data(path)):
                for document in self.documents(path):
                    yield self._project.source(path), document


def _snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key.lstrip("-")).lower()


def _worker_counts(document: Node) -> Iterator[tuple[str, str, Node]]:
    for keys, mapping in mappings(document):
        entries = mapping.entries or {}
        for key, node in entries.items():
            if "worker" not in key.lower():
                continue
            *sections, name = (_snake_case(part) for step in (*keys, key) for part in step.split("."))
            if any(map(_OTHER_SECTION.search, sections)):
                continue
            if _LOADER_KEY.fullmatch(name) or (
                _VAGUE_KEY.fullmatch(name)
                and (
                    any(_LOADER_SIGN.search(sibling.lower()) for sibling in entries)
                    or any(map(_LOADER_SECTION.fullmatch, sections[-1:]))
                )
            ):
                yield "".join(keys[-1:]), key, _interpolated(node, document)


def _interpolated(node: Node, document: Node) -> Node:
    """The value that an OmegaConf reference such as `${data.workers}` stands for, if this file holds it."""
    reference = re.fullmatch(r"\$\{([\w.]+)\}", node.value) if isinstance(node.value, str) else None
    if reference is None:
        return node
    for key in reference[1].split("."):
        document = (document.entries or {}).get(key, node)
    return document


def _configured_class(
    source: Source, node: Node, built: dict[Node, ConfiguredClass | None], depth: int
) -> ConfiguredClass | None:
    if node in built or depth > MAX_DEPTH:
        return built.get(node)
    built[node] = None
    entries = dict(node.entries or {})
    key = next((key for key in _TARGET_KEYS if key in entries), None)
    if key is None or source.path.suffix.lower() == ".toml":
        return None
    target = entries.pop(key)
    if not isinstance(target.value, str) or not re.fullmatch(r"[^\W\d]\w*(?:\.[^\W\d]\w*)+", target.value):
        return None
    if key == "target" and "params" in entries:
        entries = entries["params"].entries or {}
    arguments: dict[str, ConfiguredClass | Scalar] = {}
    for name, child in entries.items():
        if child.is_scalar:
            arguments[name] = child.value
        elif inner := _configured_class(source, child, built, depth + 1):
            arguments[name] = inner
    built[node] = ConfiguredClass(source.span_of(target.start, target.end), target.value, arguments)
    return built[node]

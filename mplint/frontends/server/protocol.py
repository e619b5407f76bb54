"""Answers the editor. The event loop only takes notes: all analysis runs on one worker thread, newest text first."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import gc
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from mplint import __version__
from mplint.base.settings import SettingsError
from mplint.driver.results import describe_fault
from mplint.driver.session import Session
from mplint.frontends.server import actions
from mplint.frontends.server.buffers import Buffer, LastGood, open_buffers
from mplint.frontends.server.hover import hover
from mplint.frontends.server.snapshot import Snapshot
from mplint.frontends.server.view import View

T = TypeVar("T")

_EDITS = (
    *(types.TEXT_DOCUMENT_DID_OPEN, types.TEXT_DOCUMENT_DID_CHANGE),
    *(types.NOTEBOOK_DOCUMENT_DID_OPEN, types.NOTEBOOK_DOCUMENT_DID_CHANGE),
)
_DISK_EVENTS = (
    *(types.TEXT_DOCUMENT_DID_SAVE, types.TEXT_DOCUMENT_DID_CLOSE),
    *(types.NOTEBOOK_DOCUMENT_DID_SAVE, types.NOTEBOOK_DOCUMENT_DID_CLOSE),
    *(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS),
)
_WATCHED = ("**/*.{py,pyw,ipynb,yaml,yml,json,toml,cfg,txt,lock}", "**/.python-version", "**/.gitignore")
#: A check cannot be stopped, so a slow one waits for a pause in the typing: a share of its own time, up to a limit.
_PAUSE_SHARE, _LONGEST_PAUSE_S = 0.1, 0.3


class _Server(LanguageServer):
    def __init__(self, session: Session) -> None:
        notebooks = types.NotebookDocumentSyncOptions(
            [types.NotebookDocumentFilterWithNotebook("jupyter-notebook")], True
        )
        super().__init__("mplint", __version__, notebook_document_sync=notebooks)
        self.has_shut_down = False
        self._session = session
        self._worker = ThreadPoolExecutor(1)
        self._last_good = LastGood()
        self._snapshot: Snapshot | None = None
        self._published: dict[str, list[types.Diagnostic]] = {}
        self._checking: asyncio.Task[None] | None = None
        self._is_stale = self._has_disk_changed = False
        self._pause_s = 0.0
        self._complaint = ""

    def refresh(self, *, disk: bool) -> None:
        self._is_stale = True
        self._has_disk_changed |= disk
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._check_until_fresh())

    async def ask(self, question: Callable[[View], T]) -> T | None:
        """The answer for the text as it is now; None if that could not be checked."""
        if self._checking:
            await asyncio.shield(self._checking)
        if self._snapshot is None:
            return None
        view = self._view(self._snapshot)
        return await self._work(lambda: question(view))

    async def _check_until_fresh(self) -> None:
        while self._is_stale:
            self._is_stale = False
            await asyncio.sleep(self._pause_s)
            if self._is_stale:
                continue
            disk, self._has_disk_changed = self._has_disk_changed, False
            inputs = list(self._folders()), open_buffers(self.workspace), disk
            self._snapshot = await self._work(functools.partial(self._check, *inputs)) or self._snapshot
            if self._snapshot:
                self._publish(await self._work(self._view(self._snapshot).diagnostics))
                # The analysis runs with the collector off, and leaves its graphs behind.
                self._worker.submit(gc.collect)

    def _check(self, folders: list[Path], buffers: dict[Path, Buffer], has_disk_changed: bool) -> Snapshot:
        good = self._last_good.update(buffers)
        if self._snapshot and not has_disk_changed and good == self._snapshot.buffers:
            return self._snapshot
        started = time.monotonic()
        snapshot = Snapshot(self._session, folders, good)
        seconds = time.monotonic() - started
        self._pause_s, self._complaint = min(seconds * _PAUSE_SHARE, _LONGEST_PAUSE_S), ""
        return snapshot

    async def _work(self, work: Callable[[], T]) -> T | None:
        """None after an error, which the user is told once."""
        try:
            return await asyncio.get_running_loop().run_in_executor(self._worker, work)
        except actions.UnavailableError as error:
            self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, f"mplint: not fixed: {error}"))
        except Exception as error:
            complaint = str(error) if isinstance(error, SettingsError) else describe_fault(error)
            if complaint != self._complaint:
                self.window_show_message(types.ShowMessageParams(types.MessageType.Error, f"mplint: {complaint}"))
            self._complaint = complaint
        return None

    def _publish(self, diagnostics: dict[str, list[types.Diagnostic]] | None) -> None:
        if diagnostics is None:
            return
        documents = {document.uri: document for document in self.workspace.text_documents.values()}
        # An open document gets an answer to each version, as an editor may have moved or dropped the last.
        changed = (uri for uri in (*self._published, *diagnostics) if diagnostics.get(uri) != self._published.get(uri))
        for uri in dict.fromkeys((*changed, *documents)):
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics.get(uri, [])))
        self._published = diagnostics

    def _view(self, snapshot: Snapshot) -> View:
        return View(snapshot, open_buffers(self.workspace), self._folders(), self.workspace.position_codec)

    def _folders(self) -> dict[Path, Path]:
        """Each folder's real path, and the editor's name for it."""
        workspace = self.workspace
        uris = [folder.uri for folder in workspace.folders.values()] or [workspace.root_uri or ""]
        names = filter(None, (to_fs_path(uri) for uri in uris if uri.startswith("file:")))
        return {Path(os.path.realpath(name)): Path(name) for name in names}


def serve(session: Session) -> int:
    """Until the editor says exit or goes away. The status is 0 if it asked for a shutdown first."""
    server = _Server(session)
    for method in (*_EDITS, *_DISK_EVENTS):
        server.feature(method)(lambda _, disk=method in _DISK_EVENTS: server.refresh(disk=disk))

    @server.feature(types.INITIALIZED)
    def initialized(_: types.InitializedParams) -> None:
        workspace = server.client_capabilities.workspace
        if workspace and workspace.did_change_watched_files and workspace.did_change_watched_files.dynamic_registration:
            watchers = types.DidChangeWatchedFilesRegistrationOptions([*map(types.FileSystemWatcher, _WATCHED)])
            watching = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, watchers)
            server.client_register_capability(types.RegistrationParams([watching]))
        server.refresh(disk=True)

    @server.feature(types.SHUTDOWN)
    def shutdown(_: None) -> None:
        server.has_shut_down = True

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def on_hover(params: types.HoverParams) -> types.Hover | None:
        return await server.ask(lambda view: hover(view, params))

    @server.feature(
        types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(list(actions.KINDS), resolve_provider=True)
    )
    async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction] | None:
        documents = server.client_capabilities.text_document
        support = documents and documents.code_action and documents.code_action.resolve_support
        is_lazy = bool(support and "edit" in support.properties)
        return await server.ask(lambda view: list((actions.offer if is_lazy else _resolved)(view, params)))

    @server.feature(types.CODE_ACTION_RESOLVE)
    async def resolve(action: types.CodeAction) -> types.CodeAction:
        return await server.ask(lambda view: actions.resolve(view, action)) or action

    server.start_io()
    return int(not server.has_shut_down)


def _resolved(view: View, params: types.CodeActionParams) -> Iterator[types.CodeAction]:
    for action in actions.offer(view, params):
        with contextlib.suppress(actions.UnavailableError):
            yield actions.resolve(view, action)

"""The language server, through a real client."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import pytest_asyncio
import pytest_lsp
from lsprotocol import types
from pygls.uris import from_fs_path

ANYWHERE = types.Range(types.Position(0, 0), types.Position(99, 0))


class Editor:
    def __init__(self, client):
        self.client, self.texts, self.version = client, {}, 0

    async def start(self, capabilities="visual-studio-code", folder=True):
        @self.client.feature(types.CLIENT_REGISTER_CAPABILITY)
        def register(params):
            self.registered = [one.method for one in params.registrations]

        await self.client.start_io(sys.executable, "-m", "mplint", "server")
        if isinstance(capabilities, str):
            capabilities = pytest_lsp.client_capabilities(capabilities)
        root = Path.cwd().as_uri() if folder else None
        await self.client.initialize_session(types.InitializeParams(capabilities, root_uri=root))

    def type(self, name, text):
        self.version += 1
        if uri(name) in self.texts:
            document = types.VersionedTextDocumentIdentifier(self.version, uri(name))
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        else:
            document = types.TextDocumentItem(uri(name), "python", self.version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(document))
        self.texts[uri(name)] = text

    async def shown(self):
        """Each diagnostic as `name:line:character CODE`. A request is answered only once the text is checked."""
        await self.actions("absent.py")
        return sorted(
            f"{where.rpartition('/')[2]}:{one.range.start.line}:{one.range.start.character} {one.code}"
            for where, diagnostics in self.client.diagnostics.items()
            for one in diagnostics
        )

    async def actions(self, name, only=None):
        context = types.CodeActionContext([], only)
        request = types.CodeActionParams(types.TextDocumentIdentifier(uri(name)), ANYWHERE, context)
        return await asyncio.wait_for(self.client.text_document_code_action_async(request), 120)

    async def applied(self, action, name):
        """The document after the action. Its lines are ASCII up to each edit."""
        action = action if action.edit else await self.client.code_action_resolve_async(action)
        text = self.texts[uri(name)]
        starts = [0, *(found.end() for found in re.finditer("\n", text))]
        for edit in reversed(action.edit.changes[uri(name)]):
            start, end = (starts[at.line] + at.character for at in (edit.range.start, edit.range.end))
            text = text[:start] + edit.new_text + text[end:]
        return text


def uri(name):
    """With a small drive letter, as VS Code writes it."""
    return name if ":" in name else from_fs_path(str(Path.cwd() / name))


@pytest_asyncio.fixture
async def editor():
    client = pytest_lsp.make_test_lsp_client()
    yield Editor(client)
    await client.shutdown_session()
    await client.stop()


@pytest.mark.asyncio
async def test_diagnostics_follow_unsaved_edits_across_files(sample, write, editor, script):
    write({"server/app.py": ""})
    await editor.start()
    assert await editor.shown() == ["quick.py:4:23 MP102", "tasks.py:1:8 MP101"]
    (closure,) = editor.client.diagnostics[uri("lib/tasks.py")]
    assert closure.severity == types.DiagnosticSeverity.Error
    assert (closure.related_information[-1].location.uri, closure.source) == (uri("main.py"), "mplint")

    main = Path("main.py").read_text()
    editor.type("main.py", main.replace("make_scaler(3)", "abs"))
    editor.type("quick.py", script.replace("print(", "print('é😀', "))
    editor.type("lib/unsaved.py", script)
    assert await editor.shown() == ["quick.py:4:30 MP102", "unsaved.py:4:23 MP102"]

    editor.type("main.py", main)
    editor.type("lib/unsaved.py", "")
    await editor.shown()
    editor.type("main.py", main + "def half(")
    editor.type("quick.py", "for x in\n\n" + editor.texts[uri("quick.py")])
    assert await editor.shown() == ["quick.py:6:30 MP102", "tasks.py:1:8 MP101"]
    assert await editor.actions("quick.py") == ()

    assert editor.registered == [types.WORKSPACE_DID_CHANGE_WATCHED_FILES]
    for settings, expected in (("ignore = [", 2), ('ignore = ["MP101"]', 1)):
        write({"mplint.toml": settings})
        event = types.FileEvent(uri("mplint.toml"), types.FileChangeType.Changed)
        editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
        assert len(await editor.shown()) == expected
    (message,) = editor.client.messages
    assert "mplint.toml: not valid TOML" in message.message


@pytest.mark.asyncio
async def test_actions_and_hover(sample, editor, script, python):
    await editor.start()
    editor.type("quick.py", script + "        print(pool.map(lambda x: x + 2, [1]))")
    offered = await editor.actions("quick.py")
    assert [action.kind for action in offered] == ["quickfix"] * 4 + ["source.fixAll.mplint"]
    fixed, silenced = await editor.applied(offered[0], "quick.py"), await editor.applied(offered[1], "quick.py")
    assert (fixed.count("lambda "), "lambda x: x + 2" in fixed) == (1, True)
    assert "[1, 2]))  # noqa: MP102\n" in silenced
    (everything,) = await editor.actions("quick.py", ["source.fixAll"])
    Path("fixed.py").write_text(await editor.applied(everything, "quick.py"))
    assert python("fixed.py").out == "[2, 3]\n[3]\n"
    assert Path("quick.py").read_text() == script

    editor.type("main.py", Path("main.py").read_text())
    document = types.TextDocumentIdentifier(uri("main.py"))
    on_boundary, elsewhere = [
        await editor.client.text_document_hover_async(types.HoverParams(document, types.Position(line, 20)))
        for line in (6, 2)
    ]
    assert "function make_scaler.scale" in on_boundary.contents.value
    assert elsewhere is None


@pytest.mark.slow
@pytest.mark.asyncio
async def test_a_plain_client_with_utf8_positions_and_no_folder(sample, editor, script):
    await editor.start(
        types.ClientCapabilities(general=types.GeneralClientCapabilities(position_encodings=["utf-8"])), False
    )
    editor.type("quick.py", "# coding: latin-1\n" + script.replace("print(", "print('éßü', "))
    assert await editor.shown() == ["quick.py:5:33 MP102"]
    assert all(action.edit for action in await editor.actions("quick.py"))


@pytest.mark.asyncio
async def test_notebooks(write, editor, notebook, script):
    write({"mplint.toml": "", "n.ipynb": notebook("x = 1", script)})
    await editor.start()
    assert await editor.shown() == ["n.ipynb:0:0 MP102"]
    assert editor.client.diagnostics[uri("n.ipynb")][0].message.startswith("cell 2, line 5: ")

    editor.texts = {"cell:/a": "Notes (", "cell:/b": "%matplotlib inline\n" + script}
    kinds = {"markdown": types.NotebookCellKind.Markup, "python": types.NotebookCellKind.Code}
    cells = [types.NotebookCell(kind, name) for name, kind in zip(editor.texts, kinds.values(), strict=True)]
    items = [
        types.TextDocumentItem(name, kind, 1, editor.texts[name])
        for name, kind in zip(editor.texts, kinds, strict=True)
    ]
    document = types.NotebookDocument(uri("n.ipynb"), "jupyter-notebook", 1, cells)
    editor.client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(document, items))
    assert await editor.shown() == ["b:5:23 MP102"]
    (silence,) = [action for action in await editor.actions("cell:/b") if "noqa" in action.title]
    change = types.TextDocumentContentChangeWholeDocument(await editor.applied(silence, "cell:/b"))
    content = types.NotebookDocumentCellContentChanges(types.VersionedTextDocumentIdentifier(2, "cell:/b"), [change])
    event = types.NotebookDocumentChangeEvent(cells=types.NotebookDocumentCellChanges(text_content=[content]))
    identifier = types.VersionedNotebookDocumentIdentifier(2, uri("n.ipynb"))
    editor.client.notebook_document_did_change(types.DidChangeNotebookDocumentParams(identifier, event))
    assert await editor.shown() == []


NEOVIM = """
vim.cmd.edit("lib/tasks.py")
local seen, buffer = {}, vim.api.nvim_get_current_buf()
local function wait_for(count)
  assert(vim.wait(60000, function() return #vim.diagnostic.get(buffer) == count end))
  table.insert(seen, vim.tbl_map(function(one) return { one.code, one.lnum, one.col } end, vim.diagnostic.get(buffer)))
end
wait_for(1)
vim.api.nvim_win_set_cursor(0, { 2, 9 })
vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred end })
wait_for(0)
vim.cmd.write()
vim.fn.writefile({ vim.json.encode(seen) }, "seen.txt")
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvim"), reason="Neovim is not installed; conda-forge has it as `nvim`")
def test_neovim_with_the_manuals_set_up(sample, python, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "editors.md").read_text(encoding="utf-8")
    (tmp_path / "init.lua").write_text(re.search(r"(?s)```lua\n(.*?)```", manual)[1])
    (tmp_path / "steps.lua").write_text(NEOVIM)
    homes = {f"XDG_{name}_HOME": str(tmp_path / name) for name in ("CONFIG", "DATA", "STATE", "CACHE")}
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    command = ["nvim", "--headless", "-u", tmp_path / "init.lua", "-l", tmp_path / "steps.lua"]
    subprocess.run(command, env={**os.environ, **homes, "PATH": path}, check=True, timeout=150)
    assert json.loads(Path("seen.txt").read_text()) == [[["MP101", 1, 8]], []]
    assert python("main.py").out == "[3, 6]\n"

"""How long diagnostics take to follow an edit in the language server, and its memory, through a real client.

python -m benchmarks.editing FOLDER [--edits N] [--flake8]
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from lsprotocol import types
from pygls.lsp.client import LanguageClient

MPLINT = (sys.executable, "-m", "mplint")


async def measure(folder: Path, files_by_kind: dict[str, list[Path]], edits: int) -> None:
    client, answered = LanguageClient("benchmark", "1"), asyncio.Queue[str]()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: answered.put_nowait(params.uri))
    client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: print(params.message))
    await client.start_io(*MPLINT, "server", "--no-read-installed")
    (server,) = psutil.Process().children()
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities(), root_uri=folder.as_uri()))
    client.initialized(types.InitializedParams())

    async def settle() -> None:
        """A request is answered only when the checks before it are done."""
        nowhere = types.Range(types.Position(0, 0), types.Position(0, 0))
        document = types.TextDocumentIdentifier("untitled:none")
        await client.text_document_code_action_async(
            types.CodeActionParams(document, nowhere, types.CodeActionContext([]))
        )
        while not answered.empty():
            answered.get_nowait()

    def cpu() -> float:
        return sum(server.cpu_times()[:2])

    await settle()
    print(f"start and first check: {cpu():.2f} s of CPU")
    chance, opened = random.Random(0), set[Path]()
    for kind, files in files_by_kind.items():
        cpu_s, wall_s, megabytes = [], [], []
        for number in range(edits if files else 0):
            path = chance.choice(files)
            uri, text = path.as_uri(), path.read_text(encoding="utf-8")
            if path not in opened:
                opened.add(path)
                item = types.TextDocumentItem(uri, "python", 1, text)
                client.text_document_did_open(types.DidOpenTextDocumentParams(item))
                await settle()
            change = types.TextDocumentContentChangeWholeDocument(f"{text}\nedited = {kind!r}, {number}\n")
            before = cpu(), time.perf_counter()
            client.text_document_did_change(
                types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(2, uri), [change])
            )
            while await answered.get() != uri:
                pass
            cpu_s.append(cpu() - before[0])
            wall_s.append(time.perf_counter() - before[1])
            await settle()
            megabytes.append(server.memory_info().rss >> 20)
        if cpu_s:
            print(f"{kind}: CPU {spread(cpu_s)}; elapsed {spread(wall_s)}")
            print(f"  MiB after each tenth of the edits: {megabytes[max(edits // 10 - 1, 0) :: max(edits // 10, 1)]}")
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()


def spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("--edits", type=int, default=20, help="of each kind")
    parser.add_argument("--flake8", action="store_true", help="also time flake8 on the folder")
    options = parser.parse_args()
    if options.flake8:
        flake8 = (sys.executable, "-m", "flake8", "--isolated", "--jobs=1", "--extend-ignore=MP", options.folder)
        subprocess.run(flake8, stdout=subprocess.DEVNULL, check=False)
        print(f"flake8: {os.times().children_user + os.times().children_system:.1f} s of CPU")
    crossings = (*MPLINT, "crossings", "--no-cache", "--no-read-installed", "--output-format=json", options.folder)
    sites = {Path(row["filename"]) for row in json.loads(subprocess.check_output(crossings))["crossings"]}
    files = {"any file": sorted(options.folder.rglob("*.py")), "a file with a boundary": sorted(sites)}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["MPLINT_CACHE_DIR"] = cache
        asyncio.run(measure(options.folder, files, options.edits))


if __name__ == "__main__":
    main()

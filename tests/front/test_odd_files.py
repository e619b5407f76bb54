"""Ordinary files give the findings of clean ones; bad ones give one clear line."""

import json
import os
from pathlib import Path

import pytest

from mplint.base import reading

SCRIPT = """\
# {head}
from multiprocessing import Pool
if __name__ == "__main__":
    名 = "é"; Pool().map(lambda x: x, [1])
"""
LATIN = SCRIPT.replace("名", "ñ")


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(SCRIPT.encode("utf-8-sig"), id="BOM"),
        pytest.param(LATIN.format(head="-*- coding: latin-1-unix -*-").encode("latin-1"), id="latin-1"),
        pytest.param(LATIN.format(head="coding=cp1252 €").encode("cp1252"), id="cp1252"),
        pytest.param(SCRIPT.format(head="coding: gbk").encode("gbk"), id="GBK"),
        pytest.param(SCRIPT.replace("\n", "\r\n").encode(), id="CRLF"),
        pytest.param(SCRIPT.replace("\n", "\r").encode(), id="CR"),
        pytest.param(SCRIPT.replace("    ", "\t" * 4).encode(), id="tabs"),
        pytest.param(SCRIPT.format(head="\f\u2028\x85").replace("\nif", "\n\fif").encode(), id="form feeds"),
        pytest.param(SCRIPT.rstrip().encode(), id="no final newline"),
        pytest.param(SCRIPT.replace("é", "😀").encode(), id="astral character"),
        pytest.param(f"{SCRIPT}type A[T = int] = T\nx = t'{{1}}'\ntry: pass\nexcept A, B: pass\n".encode(), id="3.14"),
        pytest.param(
            f"{SCRIPT}x = t'{{1}}' Rt'b'\n(a): int = 1\nif x:\n  ( b ): int\n".encode(), id="refused by libcst"
        ),
    ],
)
def test_however_a_file_is_saved_the_finding_is_at_the_same_place(write, found, cli, data):
    write({"my données/a b.py": data})
    assert found() == ["my données/a b.py:4:25 MP102"]
    assert "Pool().map(lambda x: x, [1])" in cli().out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_as_windows_saves_it(write, found, notebook, script, encoding):
    write({"n.ipynb": notebook(script.replace("\n", "\r\n")).replace("\n", "\r\n").encode(encoding)})
    assert found() == ["n.ipynb:5:24 MP102"]


def only_problem(cli, script):
    """The one MP001 of a project, after making sure that its other file was still checked."""
    Path("good.py").write_text(script)
    run = cli("--output-format=json")
    bad, good = json.loads(run.out)
    assert (run.status, run.err, bad["code"], good["code"]) == (1, "", "MP001", "MP102")
    return "{}:{row}:{column} {}".format(Path(bad["filename"]).name, bad["message"], **bad["location"])


@pytest.mark.parametrize(
    ("name", "data", "place", "cause"),
    [
        ("bad.py", b"x = 1\ny = '\xe9'\n", "2:6", "not valid utf-8"),
        ("bad.py", b"x = 1\0", "1:6", "contains a NUL byte"),
        ("bad.py", "x = 1".encode("utf-16"), "1:1", "saved as UTF-16"),
        ("bad.py", b"# coding: nonsense\n", "1:1", "unusable encoding `nonsense`"),
        ("bad.py", b"# coding: zlib\n", "1:1", "unusable encoding `zlib`"),
        ("bad.py", b"import multiprocessing\nprint 'a'\nmultiprocessing.Pool().map(f, [])\n", "2", "syntax"),
        ("bad.py", "import\xa0multiprocessing\nmultiprocessing.Pool()".encode(), "1:7", "U+00A0"),
        ("bad.py", "from multiprocessing import Pool\nif a:\n\xa0\xa0Pool()".encode(), "3:1", "U+00A0"),
        ("bad.ipynb", b'{"cells": [', "1:1", "not a valid notebook"),
    ],
)
def test_bad_contents(write, cli, script, name, data, place, cause):
    write({name: data})
    problem = only_problem(cli, script)
    assert problem.startswith(f"{name}:{place}")
    assert cause in problem


def too_large(name):
    with open(name, "wb") as file:
        file.truncate(reading.MAX_FILE_BYTES + 1)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX special files")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda name: os.mkfifo(name), "not a regular file"),
        (lambda name: os.symlink("/dev/zero", name), "not a regular file"),
        (lambda name: os.symlink(name, name), "a loop of symbolic links"),
        (lambda name: os.symlink("gone.py", name), "a file that does not exist"),
        (too_large, "larger than the limit of 10 MiB"),
    ],
)
def test_special_files(cli, script, make, cause):
    for name in ("bad.py", "data.yaml", "run.bat", "requirements.txt", ".gitignore", "pyproject.toml"):
        if make is not too_large or name != "pyproject.toml":
            make(name)
    assert cause in only_problem(cli, script)


def test_a_file_that_vanishes_during_the_run(write, cli, script, monkeypatch):
    from mplint.workspace import discovery

    def list_then_delete(*arguments, list_files=discovery.list_files):
        listing = list_files(*arguments)
        os.unlink("bad.py")
        return listing

    write({"bad.py": script})
    monkeypatch.setattr(discovery, "list_files", list_then_delete)
    assert "cannot be read" in only_problem(cli, script)


@pytest.mark.parametrize(("module", "function", "name"), [(reading, "open", "bad.py"), (os, "scandir", "bad")])
def test_a_file_or_folder_without_permission(write, cli, script, monkeypatch, module, function, name):
    # Permissions are imitated, since they do not bind root.
    real = getattr(module, function, open)

    def refuse(path, *arguments, **options):
        if Path(path).name == name:
            raise PermissionError(13, "Permission denied")
        return real(path, *arguments, **options)

    write({"bad.py": "", "bad/a.py": ""})
    monkeypatch.setattr(module, function, refuse, raising=False)
    problem = only_problem(cli, script)
    assert problem.startswith(f"{name}:1:1")
    assert "Permission denied" in problem


def test_broken_context_and_data_do_not_fail_the_run(write, cli):
    write({".git/HEAD": "", "src/a.py": "", "old/b.py": b"\xff\xfe", "src/rows.json": b'{"a": 1}\n{"a": \xff'})
    assert cli("src")[::2] == (0, "")


def test_a_broken_config_warns_unless_it_is_named(write, cli, found):
    write({"a.py": "", "c.yaml": "num_workers: 2\n\tx: ["})
    for _cold_then_warm in range(2):
        run = cli("--platform=windows")
        assert run.status == 0
        assert run.err.startswith("mplint: warning: c.yaml:2:1: this file was not checked: not valid YAML")
    assert found("c.yaml") == ["c.yaml:2:1 MP001"]


def test_a_template_of_a_config_is_not_a_broken_config(write, cli):
    write({"a.py": "", "chart/job.yaml": "num_workers: {{ .Values.n }}\n{{- if .Values.x }}\na: 1\n{{- end }}\n"})
    assert cli("--platform=windows", "a.py", "chart/job.yaml")[::2] == (0, "")


def test_a_build_folder_is_skipped_unless_it_is_a_package(write, found, script):
    write({".git/HEAD": "", "build/lib/a.py": script, "tool/build/__init__.py": script})
    assert found() == ["tool/build/__init__.py:5:24 MP102"]
    assert found("--force-exclude", "build/lib/a.py") == []

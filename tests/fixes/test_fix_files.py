"""Bytes, notebooks, patches and writing."""

import json
import os
import shutil
import subprocess

import pytest

from mplint.base.finding import Finding
from mplint.fixes import CODEMODS, attach_fixes, fix_project
from mplint.workspace.tree import open_project

BEFORE = "def f(k):\n\ttry: pass\n\texcept A : pass  # {text}\n\treturn g('{text}', key=lambda x: x * k)\n\fz = 1"
AFTER = (
    "from functools import partial\n\n\ndef _key(k, x):\n\treturn x * k\n\n\n"
    "def f(k):\n\ttry: pass\n\texcept A : pass  # {text}\n\treturn g('{text}', key=partial(_key, k))\n\fz = 1"
)


def lambdas(project):
    """Stands in for the analysis: every lambda is a finding."""
    found = []
    for path in project.code_files:
        source, start = project.source(path), -1
        while (start := source.text.find("lambda", start + 1)) >= 0:
            found.append(Finding(code="MP102", message="a lambda", span=source.span_of(start, start + 6)))
    return found


def plan_for(folder, check=lambdas, check_all=None, *, unsafe=False, writable=lambda _: True):
    project = open_project(folder)
    return fix_project(
        project, check(project), unsafe=unsafe, recheck=check, recheck_all=check_all or check, writable=writable
    )


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "cookie", "text"),
    [
        ("utf-8", "", "é😀\u2028"),
        ("utf-8-sig", "", "é"),
        ("latin-1", "# coding: latin-1\n", "é\x85"),
        ("gbk", "# coding: gbk\n", "数据"),
    ],
)
def test_untouched_bytes_stay(tmp_path, encoding, cookie, text, line_end):
    before, after = (
        (cookie + code.format(text=text)).replace("\n", line_end).encode(encoding) for code in (BEFORE, AFTER)
    )
    (tmp_path / "a.py").write_bytes(before)
    plan = plan_for(tmp_path)
    assert (plan.write(), plan.fixed, plan.remaining) == ([], 1, [])
    assert (tmp_path / "a.py").read_bytes() == after
    assert plan_for(tmp_path).changes == []


def test_mixed_line_ends_and_a_second_spelling_of_a_character(tmp_path):
    # cp932 decodes both 87 90 and 81 E0 to the same sign.
    before = b"# coding: cp932\r\nimport a\nb = '\x87\x90'; c = defaultdict(lambda: 0)  # \x87\x90\r\nd = 1\n"
    (tmp_path / "a.py").write_bytes(before)
    assert plan_for(tmp_path).changes[0].after == before.replace(b"lambda: 0", b"int")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
def test_config_keeps_its_encoding(tmp_path, encoding):
    def counts(project):
        return [Finding(code="MP401", message="", span=item.span) for item in project.worker_settings if item.count]

    (tmp_path / "c.yaml").write_bytes("# é\r\ndata: {name: é, num_workers: 12}\r\n".encode(encoding))
    assert plan_for(tmp_path, counts).changes == []
    [change] = plan_for(tmp_path, counts, unsafe=True).changes
    assert change.after == "# é\r\ndata: {name: é, num_workers: 0}\r\n".encode(encoding)


def notebook(*sources, **layout):
    cells = [{"cell_type": "markdown", "source": "source"}]
    cells += [{"cell_type": "code", "outputs": [{"text": "é"}], "source": source} for source in sources]
    return json.dumps({"cells": cells, "metadata": {"x": 1.10}, "nbformat": 4}, **layout).encode()


@pytest.mark.parametrize("layout", [{"indent": 1, "ensure_ascii": False}, {"separators": (",", ":")}])
def test_in_a_notebook_only_the_source_changes(tmp_path, layout):
    before = notebook(
        ["%load_ext x\n", "from collections import defaultdict"],
        "%%time\nd = defaultdict(lambda: defaultdict(int))",
        **layout,
    )
    (tmp_path / "n.ipynb").write_bytes(before)
    assert plan_for(tmp_path).changes[0].after == notebook(
        ["from functools import partial\n", "\n", "%load_ext x\n", "from collections import defaultdict"],
        "%%time\nd = defaultdict(partial(defaultdict, int))",
        **layout,
    )


@pytest.mark.parametrize("name", ["a.py", "sub dir/é.py"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_git_applies_the_patch(tmp_path, name, line_end):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(("# coding: latin-1\n" + BEFORE.format(text="é")).replace("\n", line_end).encode("latin-1"))
    plan = plan_for(tmp_path)
    patch = plan.diff(tmp_path)
    assert path.read_bytes() == plan.changes[0].before
    subprocess.run(["git", "-c", "core.autocrlf=false", "apply"], input=patch, cwd=tmp_path, check=True)
    assert path.read_bytes() == plan.changes[0].after


@pytest.fixture
def faulty(tmp_path):
    path = tmp_path / "a.py"
    path.write_text(BEFORE)
    return path


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links and modes")
def test_link_and_mode_are_kept(tmp_path, faulty):
    real = faulty.rename(tmp_path / "real.txt")
    real.chmod(0o751)
    faulty.symlink_to(real)
    assert plan_for(tmp_path).write() == []
    assert (faulty.is_symlink(), real.stat().st_mode & 0o777, real.read_text()) == (True, 0o751, AFTER)


def test_file_that_changed_meanwhile_is_left_alone(tmp_path, faulty):
    plan = plan_for(tmp_path)
    faulty.write_text("edited = True\n")
    assert plan.write() == [f"{faulty}: not fixed, because it changed during the run"]
    assert (faulty.read_text(), plan.fixed, len(plan.remaining)) == ("edited = True\n", 0, 1)


def test_two_runs_at_once_agree(tmp_path, faulty):
    first, second = plan_for(tmp_path), plan_for(tmp_path)
    assert (first.write(), second.write(), faulty.read_text()) == ([], [], AFTER)


def test_read_only_file_is_left_alone_and_the_others_are_fixed(tmp_path, faulty):
    (tmp_path / "b.py").write_text(BEFORE)
    faulty.chmod(0o444)
    plan = plan_for(tmp_path)
    assert plan.write() == [f"{faulty}: not fixed, because it is read-only"]
    assert (faulty.read_text(), (tmp_path / "b.py").read_text(), plan.fixed) == (BEFORE, AFTER, 1)


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_failed_write_loses_nothing(tmp_path, faulty, monkeypatch, fault):
    def fail(_):
        raise fault

    plan = plan_for(tmp_path)
    monkeypatch.setattr(os, "fsync", fail)
    if isinstance(fault, OSError):
        assert "No space left" in plan.write()[0]
    else:
        with pytest.raises(KeyboardInterrupt):
            plan.write()
    assert (faulty.read_text(), list(tmp_path.iterdir())) == (BEFORE, [faulty])


def test_overlapping_fixes_take_several_rounds(tmp_path):
    (tmp_path / "a.py").write_text("def f(k):\n    return g(lambda x: lambda y: (x, y, k), lambda: -k)\n")
    plan = plan_for(tmp_path)
    exec(plan.changes[0].after, namespace := {"g": lambda *functions: functions})
    first, second = namespace["f"](3)
    assert (plan.fixed, first(1)(2), second()) == (3, (1, 2, 3), -3)


def test_equal_lambdas_share_a_function(tmp_path):
    (tmp_path / "a.py").write_bytes(b"def f():\n    return g(lambda x: x, lambda x: x)\n")
    assert plan_for(tmp_path).changes[0].after == (
        b"def _identity(x):\n    return x\n\n\ndef f():\n    return g(_identity, _identity)\n"
    )


def test_fix_that_brings_a_new_finding_is_dropped_and_the_others_stay(tmp_path):
    def with_a_trap(project):
        source = project.source(tmp_path / "a.py")
        trap = [Finding(code="MP104", message="a lock", span=source.span_of(0, 1))]
        return lambdas(project) + trap * ("partial(_bad" in source.text)

    (tmp_path / "a.py").write_text(
        "def f(k):\n    g(one=lambda: k + 1)\n    g(bad=lambda: k + 2)\n    g(two=lambda: k)\n"
    )
    plan = plan_for(tmp_path, lambdas, with_a_trap)
    [left] = plan.remaining
    assert (plan.fixed, left.fix) == (2, None)
    assert left.no_fix_reason == "the rewrite was tried, and led to MP104 in a.py: a lock"
    assert b"bad=lambda" in plan.changes[0].after


def test_fix_that_a_trace_points_at_is_dropped_without_a_search(tmp_path):
    analyses = []

    def with_a_trap(project):
        analyses.append(project)
        source = project.source(tmp_path / "a.py")
        start = source.text.find("partial(_bad")
        return lambdas(project) + [Finding(code="MP104", message="", span=source.span_of(start, start))] * (start > 0)

    calls = "".join(f"    g({name}=lambda: k.{name})\n" for name in ("a", "b", "c", "bad", "d", "e", "h"))
    (tmp_path / "a.py").write_text(f"def f(k):\n{calls}")
    assert (plan_for(tmp_path, lambdas, with_a_trap).fixed, len(analyses)) == (6, 3)


def test_fix_that_does_not_cure_is_dropped(tmp_path):
    def incurable(project):
        source = project.source(tmp_path / "a.py")
        start = source.text.index("d.keys()")
        return [Finding(code="MP104", message="", span=source.span_of(start, start + 8), _hints={"kind": "dict view"})]

    (tmp_path / "a.py").write_text("x = d.keys()\n")
    plan = plan_for(tmp_path, incurable)
    assert (plan.changes, plan.remaining[0].no_fix_reason) == ([], "the rewrite was tried, and did not cure it")


def test_nothing_outside_the_given_paths_is_changed(tmp_path, faulty):
    plan = plan_for(tmp_path, writable=lambda _: False)
    assert plan.changes == []
    assert "outside the given paths" in plan.remaining[0].no_fix_reason


def test_fault_in_a_codemod_keeps_the_finding(tmp_path, faulty, monkeypatch):
    monkeypatch.setattr(f"mplint.fixes.{CODEMODS['MP102']}", lambda job: 1 / 0)
    project = open_project(tmp_path)
    [finding] = attach_fixes(project, lambdas(project))
    assert "ZeroDivisionError" in finding.no_fix_reason

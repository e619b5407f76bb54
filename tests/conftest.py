import re
import textwrap

import pytest

from mplint.base.catalogue import rules
from mplint.driver.analysis import analyse
from mplint.workspace.tree import open_project

MARKER = re.compile(r"# expect: ((?:MP\d{3}[, ]*)+)")


@pytest.fixture
def make_project(tmp_path_factory):
    """Write a source, as `main.py`, or a dict of files, into a fresh folder and open it."""

    def make(files):
        root = tmp_path_factory.mktemp("project")
        for name, text in ({"main.py": files} if isinstance(files, str) else files).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(textwrap.dedent(text), encoding="utf-8")
        return open_project(root)

    return make


@pytest.fixture
def assert_findings(make_project):
    """Check that exactly the lines marked `# expect: MP101` are reported. Returns the findings."""

    def check(files, select=None):
        project = make_project(files)
        prefixes = (select,) if isinstance(select, str) else tuple(select or ("MP",))
        findings = analyse(project, [code for code in rules() if code.startswith(prefixes)])
        expected = [
            (path.relative_to(project.root).as_posix(), row, code)
            for path in project.root.rglob("*.*")
            if path.is_file()
            for row, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1)
            if (marker := MARKER.search(line))
            for code in re.findall(r"MP\d{3}", marker[1])
        ]
        found = [(f.span.path.relative_to(project.root).as_posix(), f.span.start.row, f.code) for f in findings]
        assert sorted(found) == sorted(expected), "\n".join(f"{f.code} {f.message}" for f in findings)
        return findings

    return check

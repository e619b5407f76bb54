"""The package, the hook and the Action, each installed as a user would and run by the real outside tool."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from mplint.frontends import action

ROOT = Path(__file__).parents[2]
SHIPPED = ["mplint", "checks", "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE", "action.yml"]


def run(*command, status=0, cwd=None, **environment):
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=600,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def commit_all(folder):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
        run("git", *identity, *arguments, cwd=folder)


def copy_source(folder):
    folder.mkdir(parents=True)
    for name in (*SHIPPED, ".pre-commit-hooks.yaml"):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder / name)
    return folder


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = copy_source(tmp_path_factory.mktemp("source") / "checkout")
    commit_all(folder)
    return folder


@pytest.fixture(scope="module")
def offline(tmp_path_factory, checkout):
    """The environment in which pip finds the dependencies, and nothing else, with no network."""
    wheels = tmp_path_factory.mktemp("wheels")
    run(sys.executable, "-m", "pip", "download", "--quiet", "--dest", wheels, f"{checkout}[flake8]", "setuptools>=77")
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_NO_COMPILE": "0"}


@pytest.mark.install
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_a_fresh_install_works(sample, checkout, offline, tmp_path, way):
    requirement = f"git+{checkout.as_uri()}"
    if way == "wheel":
        # With no flag, the wheel is built from the sdist, so this checks both.
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", checkout)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
        names = zipfile.ZipFile(requirement).namelist()
        assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"mplint"}
        files = [path for folder in ("mplint", "checks") for path in (checkout / folder).rglob("*") if path.is_file()]
        wanted = {re.sub("^checks/", "mplint/checks/", path.relative_to(checkout).as_posix()) for path in files}
        assert {name for name in wanted if "__pycache__" not in name} - set(names) == set()
        assert any(name.endswith("/LICENSE") for name in names)
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    run(sys.executable, "-m", "pip", "--python", tmp_path / "env", "install", requirement, "flake8", **offline)
    probe = "from importlib.util import find_spec; print(find_spec('checks'), find_spec('torch'))"
    assert run(scripts / "python", "-c", probe) == "None None\n"
    assert "lib/tasks.py:2:9: MP101" in run(scripts / "mplint", status=1)
    assert "tasks.py:2:9: MP101" in run(scripts / "flake8", status=1)
    assert "## Bad" in run(scripts / "mplint", "explain", "MP101")
    assert "lib/tasks.py:2:9: MP101" in run(scripts / "mplint", "explain", "Can't pickle local object ...")
    assert "## Why it matters" in run(scripts / "mplint", "explain", "MP002")
    assert "`mplint[server]`" in run(scripts / "mplint", "server", status=2)
    assert "2 fixed" in run(scripts / "mplint", "--fix", "--unsafe-fixes")
    assert run(scripts / "python", "main.py") == "[3, 6]\n"


@pytest.mark.install
def test_pre_commit(sample, checkout, offline, tmp_path):
    commit_all(sample)
    command = (sys.executable, "-m", "pre_commit", "try-repo", checkout, "--files", "main.py")
    output = run(*command, status=1, PRE_COMMIT_HOME=str(tmp_path / "pre-commit"), **offline)
    assert re.search(r"(?m)^mplint\.+Failed", output)
    assert "lib/tasks.py:2:9: MP101" in output
    assert re.search(r"(?m)^mplint \(staged files\)\.+Failed", output)


WORKFLOW = """\
on: push
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - id: lint
        uses: ./.tool
        with:
          working-directory: my app
          paths: lib "odd $(name).py"
          select: MP1
          platforms: linux,windows
          sarif-file: found.sarif
          python: {python}
      - if: always()
        run: |
          echo "exit-code is ${{{{ steps.lint.outputs.exit-code }}}}"
          cp "my app/found.sarif" {kept}
"""


@pytest.mark.install
@pytest.mark.skipif(not shutil.which("act"), reason="act is not installed; conda-forge has it")
def test_the_action_under_act(sample, write, script, offline, tmp_path, monkeypatch):
    no_network = ["unshare", "--net", *(["--map-root-user"] if shutil.which("unshare") and os.geteuid() else [])]
    if not shutil.which("unshare") or subprocess.run([*no_network, "true"]).returncode:
        pytest.skip("cannot make a network namespace to keep act offline")
    # A module of the repository must not be run in place of the one that the action means.
    write({"odd $(name).py": script, "mplint.py": "raise SystemExit(7)"})
    repository = tmp_path / "repository"
    shutil.copytree(sample, repository / "my app")
    copy_source(repository / ".tool")
    monkeypatch.chdir(repository)
    workflow = WORKFLOW.format(python=sys.executable, kept=tmp_path / "kept.sarif")
    write({".github/workflows/ci.yml": workflow, "venv.py": "raise SystemExit(7)"})
    commit_all(repository)
    (tmp_path / "home").mkdir()
    output = run(
        *(*no_network, "act", "push", "--json", "-P", "ubuntu-latest=-self-hosted", "--no-cache-server"),
        *("--container-daemon-socket", "-", "--action-offline-mode"),
        status=1,
        ACT_DISABLE_VERSION_CHECK="1",
        DOCKER_HOST=f"unix://{tmp_path}/unused.sock",
        HOME=str(tmp_path / "home"),
        **offline,
    )
    events = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    annotations = [event for event in events if event.get("command") == "error"]
    assert [event["kvPairs"] for event in annotations] == [
        {"title": "MP101", "file": "my app/lib/tasks.py", "line": "2", "endLine": "2", "col": "9", "endColumn": "14"},
        {
            "title": "MP102",
            "file": "my app/odd $(name).py",
            "line": "5",
            "endLine": "5",
            "col": "24",
            "endColumn": "39",
        },
    ], output
    assert "\n  my app/main.py:7  " in annotations[0]["arg"]
    assert "exit-code is 1" in output
    assert "Suggested changes" in output
    assert len(json.loads((tmp_path / "kept.sarif").read_bytes())["runs"][0]["results"]) == 2


@pytest.mark.parametrize(
    ("inputs", "status"),
    [
        ({}, 1),
        ({"FAIL_ON_FINDINGS": "false"}, 0),
        ({"IGNORE": "MP101", "EXCLUDE": "old\nquick.py"}, 0),
        ({"FAIL_ON_FINDINGS": "false", "BASELINE": "absent.json"}, 2),
        ({"FAIL_ON_FINDINGS": "no"}, 2),
        ({"PATHS": "--fix"}, 2),
    ],
)
def test_the_actions_status(sample, inputs, status):
    assert action.main({f"MPLINT_INPUT_{name}": value for name, value in inputs.items()}) == status


@pytest.mark.parametrize(("schema", "file"), [("actions", "action.yml"), ("workflows", ".github/workflows/ci.yml")])
def test_githubs_schemas_accept_our_files(schema, file):
    assert "ok" in run(
        sys.executable, "-m", "check_jsonschema", f"--builtin-schema=vendor.github-{schema}", ROOT / file
    )


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed; conda-forge has it")
def test_actionlint_accepts_the_workflow():
    assert run("actionlint", ".github/workflows/ci.yml", cwd=ROOT) == ""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from mplint.base.settings import SettingsError
from mplint.workspace.discovery import discover

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")


def names(paths):
    return [Path(os.path.relpath(path)).as_posix() for path in paths]


def layout(*paths, **options):
    return {names([scope.project.root])[0]: names(scope.code_files) for scope in discover(paths, **options)}


@pytest.mark.parametrize(
    ("files", "root"),
    [
        pytest.param({".git/HEAD": ""}, ".", id="version control"),
        pytest.param({".git": "gitdir: /x/.git/worktrees/y"}, ".", id="worktree"),
        pytest.param({".git/HEAD": "", "a/.git": "gitdir: ../.git/modules/a"}, ".", id="submodule"),
        pytest.param({".git/HEAD": "", "a/setup.cfg": "[mplint]"}, "a", id="settings are nearer"),
        pytest.param({".git/HEAD": "", "a/pyproject.toml": "[tool.ruff]"}, ".", id="others' settings"),
        pytest.param({"setup.py": ""}, ".", id="unpacked sdist"),
        pytest.param({"a/b/__init__.py": ""}, "a", id="above the package"),
        pytest.param({"a/b/__init__.py": "", "a/b/requirements.txt": ""}, "a/b", id="a download with `__init__.py`"),
        pytest.param({}, "a/b", id="own folder"),
    ],
)
def test_root(write, files, root):
    write({"a/b/c.py": "", **files})
    assert layout("a/b/c.py") == {root: ["a/b/c.py"]}


def test_one_file_still_has_the_whole_project_as_context(sample):
    (scope,) = discover(["lib/tasks.py"])
    assert names(scope.project.code_files) == ["lib/__init__.py", "lib/tasks.py", "main.py", "quick.py"]


def test_a_script_in_the_home_folder_does_not_pull_in_all_of_it(write, monkeypatch):
    home = write({".git/HEAD": "", "job.py": "", "helper.py": "", "other/project.py": ""})
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    assert names(discover(["job.py"])[0].project.code_files) == ["helper.py", "job.py"]


def test_an_installed_package_is_a_project_of_its_own(write):
    packages = "venv/site-packages"
    write({".git/HEAD": "", f"{packages}/a/__init__.py": "", f"{packages}/a/x.py": "", f"{packages}/b.py": ""})
    (scope,) = discover([f"{packages}/a/x.py"])
    assert [path.name for path in scope.project.code_files] == ["__init__.py", "x.py"]


def test_nested_and_sibling_projects_keep_their_own_settings(write):
    write({"x.py": "", "a/.git/HEAD": "", "a/y.py": "", "b/setup.cfg": "[mplint]\nexclude=old.py", "b/old.py": ""})
    write({"b/z.py": ""})
    assert layout(".") == {".": ["x.py"], "a": ["a/y.py"], "b": ["b/z.py"]}
    assert layout("b", "a/y.py", "a") == {"a": ["a/y.py"], "b": ["b/z.py"]}


def test_unmarked_folders_named_together_are_one_project(write):
    write({"x.py": "", "tools/y.py": ""})
    assert layout("tools/y.py", "x.py") == {".": ["tools/y.py", "x.py"]}


@pytest.mark.parametrize(
    "ignore",
    [
        "out/\n*_pb2.py\n!keep_pb2.py\n/top.py\n",
        "*\n!*/\n!*.py\nsrc/deep/\n",
        "src/*\n!src/deep\n",
        "**/deep/**\nout\n!out/a.py\n",
        "# comment\r\n\r\ntop.py\r\n[\r\n\\\r\n",
    ],
)
@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_gitignore_agrees_with_git(write, ignore):
    files = ["top.py", "out/a.py", "src/top.py", "src/a_pb2.py", "src/keep_pb2.py", "src/deep/er/b.py", "src/local.py"]
    write({**dict.fromkeys(files, ""), ".gitignore": ignore.encode(), "src/.gitignore": "local.py\n"})
    subprocess.run(["git", "init", "-q"], check=True)
    listed = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard", "*.py"], text=True)
    assert layout(".") == {".": sorted(listed.split())}


@pytest.mark.filterwarnings("error")
def test_an_odd_pattern_causes_no_warning(write):
    write({".gitignore": "[[a]x.py\n", "ax.py": "", "bx.py": ""})
    assert layout(".") == {".": ["bx.py"]}


def test_gitignore_above_the_root_applies(write):
    write({".git/HEAD": "", ".gitignore": "gen/\n", "a/setup.cfg": "[mplint]", "a/gen/x.py": "", "a/y.py": ""})
    assert layout("a") == {"a": ["a/y.py"]}


def test_excluded_paths_are_checked_only_when_named(write):
    write({"setup.cfg": "[mplint]\nexclude = ./old, *_test.py", ".gitignore": "out/", "e/pyvenv.cfg": ""})
    write(dict.fromkeys(["a.py", "a_test.py", "old/b.py", "sub/old/c.py", "out/d.py", "e/f.py", ".tox/g.py"], ""))
    assert layout(".") == {".": ["a.py", "sub/old/c.py"]}
    named = ("old", "out", ".tox/g.py", "a_test.py")
    assert layout(*named) == {".": [".tox/g.py", "a_test.py", "old/b.py", "out/d.py"]}
    assert layout(*named, force_exclude=True) == {".": ["out/d.py"]}


def test_a_named_file_is_python_by_its_suffix_or_first_line(write):
    write({"tool": "#!/usr/bin/env python3\n", "Makefile": "all:\n", "README.md": "Pool()", "a.py": ""})
    assert layout("tool", "Makefile", "README.md", "a.py") == {".": ["a.py", "tool"]}


@posix_only
def test_links_to_folders_are_not_entered(write):
    write({"a/x.py": ""})
    os.symlink("..", "a/up")
    os.symlink("a", "folder.py")
    assert layout(".") == {".": ["a/x.py"]}


def test_a_folder_of_json_data_is_not_read(write):
    write({**{f"data/{index}.json": "{}" for index in range(501)}, "data/c.yaml": "", "config.json": "{}"})
    assert names(discover(["."])[0].project.other_files) == ["config.json", "data/c.yaml"]


def test_json_data_with_a_folder_for_each_sample_is_not_read(write):
    samples = {f"data/{index // 50}/{index}/sample.json": "{}" for index in range(2001)}
    write({**samples, "train.py": "", "configs/small/run.json": "{}"})
    assert names(discover(["."])[0].project.other_files) == ["configs/small/run.json"]


def test_a_missing_path_suggests_the_nearest(write):
    write({"source/a.py": ""})
    with pytest.raises(SettingsError, match=r"no such file or folder: `sorce`; did you mean `source`\?"):
        discover(["sorce"])


def test_a_path_in_a_closed_folder_is_not_called_missing(monkeypatch):
    def refuse(_):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(SettingsError, match="cannot be read: Permission denied"):
        patch.setattr(os, "listdir", refuse)
        discover(["closed/a.py"])


@pytest.mark.parametrize("configured", ["app", "core", "app core"])
@pytest.mark.parametrize("asked", [".", "packages/core"])
def test_settings_in_a_member_do_not_cut_the_workspace(write, found, cli, configured, asked):
    write(
        {
            ".git/HEAD": "",
            "packages/core/core/__init__.py": "def make():\n    return lambda n: n\n",
            "packages/app/src/app/main.py": "import multiprocessing, core\ndef run():\n"
            "    multiprocessing.Pool().map(core.make(), [1])\n",
            **{f"packages/{name}/pyproject.toml": "[tool.mplint]" * (name in configured) for name in ("app", "core")},
        }
    )
    assert found(asked) == ["packages/core/core/__init__.py:2:12 MP102"]
    assert "Not shown" not in cli(asked).out


def test_a_copy_of_a_project_imports_from_itself(write, found):
    script = "import multiprocessing, tasks\ndef run():\n    multiprocessing.Pool().map(tasks.make(), [1])\n"
    write({".git/HEAD": "", "tasks.py": "def make():\n    return abs\n", "bin/a.py": script})
    write({"backup/tasks.py": "def make():\n    return lambda n: n\n", "backup/bin/a.py": script})
    assert found() == ["backup/tasks.py:2:12 MP102"]


def test_a_folder_that_is_added_to_the_import_path(write, found):
    added = "import os, sys\nHOME = os.path.join(\n    __file__, 'third', 'kit')\nif sys: sys.path.insert(0, HOME)\n"
    uses = "import multiprocessing, tasks\ndef run():\n    multiprocessing.Pool().map(tasks.make(), [1])\n"
    write({"a.py": added + uses, "third/kit/tasks.py": "def make():\n    return lambda n: n\n"})
    assert found() == ["third/kit/tasks.py:2:12 MP102"]

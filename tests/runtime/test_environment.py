import os
import sys
import sysconfig
from pathlib import Path

import pytest
from run_support import finish, make_environment, posix_only, write

from mplint.base.environment import Environment, UnusableEnvironmentError, find_environment

pytestmark = pytest.mark.windows


def fake(prefix, interpreter="bin/python", packages="lib/python3.12/site-packages", config="version = 3.12.1"):
    write(prefix, {interpreter: "", f"{packages}/a.py": ""} | ({"pyvenv.cfg": config} if config else {}))
    return prefix


@pytest.mark.parametrize(
    ("interpreter", "scripts", "packages", "config"),
    [
        pytest.param("bin/python", "bin", "lib/python3.12/site-packages", "version = 3.12.1", id="venv"),
        pytest.param("bin/python", "bin", "lib/python3.14t/site-packages", "version_info = 3.14.0", id="no GIL"),
        pytest.param("bin/python3", "bin", "lib/python3/dist-packages", "", id="Debian"),
        pytest.param("Scripts/python.exe", "Scripts", "Lib/site-packages", "version = 3.12.1", id="venv on Windows"),
        pytest.param("python.exe", "Scripts", "Lib/site-packages", "", id="conda on Windows"),
    ],
)
def test_a_folder_and_its_interpreter_give_the_same(tmp_path, interpreter, scripts, packages, config):
    prefix = fake(tmp_path / "env", interpreter, packages, config)
    expected = Environment(prefix, prefix / interpreter, prefix / scripts, (prefix / packages,))
    assert find_environment(tmp_path, prefix, {}) == find_environment(tmp_path, prefix / interpreter, {}) == expected


def test_agrees_with_a_real_environment(tmp_path):
    python = make_environment(tmp_path / ".venv")
    asked = finish(
        [python, "-c", "import sysconfig as s; print(s.get_path('scripts'), s.get_path('purelib'), sep='|')"], "."
    )
    scripts, packages = map(Path, asked.stdout.strip().split("|"))
    assert find_environment(tmp_path, None, {}) == Environment(tmp_path / ".venv", python, scripts, (packages,))


def test_finds_the_packages_of_this_python():
    found = find_environment(Path(), sys.executable, {})
    assert Path(sysconfig.get_path("purelib")).resolve() in {folder.resolve() for folder in found.site_packages}


def test_the_order_of_the_sources(tmp_path):
    named, active, conda, own = (fake(tmp_path / name) for name in ("named", "active", "conda", "project/.venv"))

    def prefix(explicit=None, project=own.parent, **variables):
        return find_environment(project, explicit, {name: str(value) for name, value in variables.items()}).prefix

    assert prefix(named, VIRTUAL_ENV=active, CONDA_PREFIX=conda) == named
    assert prefix(VIRTUAL_ENV=active, CONDA_PREFIX=conda) == active
    assert prefix(VIRTUAL_ENV="", CONDA_PREFIX=conda) == conda
    assert prefix() == own
    assert prefix(CONDA_PREFIX=conda, CONDA_DEFAULT_ENV="base") == own
    assert prefix(project=tmp_path, CONDA_PREFIX=conda, CONDA_DEFAULT_ENV="base") == conda


@pytest.mark.parametrize(
    ("markers", "is_found"),
    [
        (["top/.git", "top/member/pyproject.toml"], True),
        (["top/pyproject.toml"], True),
        (["top/member/.git"], False),
        ([], False),
    ],
)
def test_looks_upwards_only_within_the_project(tmp_path, markers, is_found):
    prefix = fake(tmp_path / "top/venv")
    write(tmp_path, dict.fromkeys([*markers, "top/member/src/a.py"], ""))
    found = find_environment(tmp_path / "top/member/src", None, {})
    assert (found and found.prefix) == (prefix if is_found else None)


def test_takes_its_own_version_and_the_base_packages_if_asked(tmp_path):
    base = fake(tmp_path / "base", config="")
    write(base, {"lib/python3.9/site-packages/old.py": ""})
    prefix = fake(
        tmp_path / "env", config=f"home = {base / 'bin'}\ninclude-system-site-packages = true\nversion = 3.12.1"
    )
    expected = tuple(folder / "lib/python3.12/site-packages" for folder in (prefix, base))
    assert find_environment(tmp_path, prefix, {}).site_packages == expected


@posix_only
def test_a_link_outside_a_virtual_environment_leads_to_its_installation(tmp_path):
    prefix = fake(tmp_path / "opt", "bin/python3.12", config="")
    (tmp_path / "python").symlink_to(prefix / "bin/python3.12")
    assert find_environment(tmp_path, tmp_path / "python", {}).prefix == prefix


def test_what_is_no_environment_is_explained(tmp_path):
    with pytest.raises(UnusableEnvironmentError, match=r"gone \(VIRTUAL_ENV\) does not exist"):
        find_environment(tmp_path, None, {"VIRTUAL_ENV": os.fspath(tmp_path / "gone")})
    with pytest.raises(UnusableEnvironmentError, match="it has no interpreter"):
        find_environment(tmp_path, tmp_path, {})

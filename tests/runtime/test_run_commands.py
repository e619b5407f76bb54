"""`mplint run` takes a command as it is typed, in the user's environment."""

import os
import subprocess
import sys

import pytest
from run_support import (
    RUN,
    SHOW_METHOD,
    bad_example,
    diagnosis,
    finish,
    make_environment,
    posix_only,
    windows_only,
    write,
)

SHOW_PREFIX = "import os, sys\nprint(os.path.basename(sys.prefix))"


@pytest.mark.parametrize(
    "command",
    [["python", "main.py"], ["python", "-u", "-m", "main"], [sys.executable, "main.py"], ["A=1", "python", "main.py"]],
    ids=["python", "with options", "by its path", "after a variable"],
)
def test_python_as_it_is_typed(run, command):
    assert "(MP101)" in diagnosis(run(bad_example("MP101"), *command))


def test_leading_variables_are_set_and_keep_the_hook(run):
    files = {"lib/mine.py": SHOW_METHOD, "main.py": "import mine, os\nprint(os.environ['SEED'])"}
    assert run(files, "PYTHONPATH=lib", "SEED=a=b", "main.py").stdout == "spawn\na=b\n"


@pytest.mark.windows
def test_a_console_script(run):
    test = (
        "import multiprocessing\ndef test():\n    with multiprocessing.Pool(1) as pool:\n        pool.apply(lambda: 0)"
    )
    files = {"test_it.py": test, "pytest/notes.txt": "a folder of that name"}
    done = run(files, "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", "pytest", "-q", "test_it.py")
    assert "1 failed" in done.stdout
    assert "func: lambda (MP102)" in diagnosis(done)
    assert "  workers started at test_it.py:3  with multiprocessing.Pool(1) as pool:\n  Python's" in diagnosis(done)


def test_uses_the_active_environment_then_the_projects(run, tmp_path):
    for name in (".venv", "active"):
        make_environment(tmp_path / name)
    active = {**os.environ, "VIRTUAL_ENV": str(tmp_path / "active")}
    assert run(SHOW_PREFIX).stdout == ".venv\n"
    assert run({}, "python3", "main.py", env=active).stdout == "active\n"
    assert run({}, "--python", ".venv", "-m", "main", env=active).stdout == ".venv\n"


def test_the_python_setting_counts_from_any_folder_of_the_project(tmp_path):
    make_environment(tmp_path / "named")
    write(tmp_path, {"pyproject.toml": "[tool.mplint]\npython = 'named'", "src/main.py": SHOW_PREFIX})
    assert finish([*RUN, "python", "main.py"], tmp_path / "src").stdout == "named\n"


def test_a_broken_environment_that_nobody_asked_for_is_passed_over(run):
    done = run({".venv/pyvenv.cfg": "", "main.py": SHOW_METHOD}, "python", "main.py")
    assert (done.stdout, done.returncode) == ("spawn\n", 0)
    assert "running without the project's environment, since" in done.stderr


@posix_only
def test_the_environments_scripts_come_first_also_for_a_shell_script(run, tmp_path):
    python = make_environment(tmp_path / ".venv")
    scripts = {".venv/bin/pytest": f"#!{python}\n{SHOW_PREFIX}", "job.sh": "#!/bin/sh\npytest && python main.py"}
    write(tmp_path, scripts)
    for name in scripts:
        (tmp_path / name).chmod(0o755)
    package = {"pytest/__init__.py": "", "pytest/__main__.py": "raise SystemExit(9)"}
    assert run(package, "pytest").stdout == ".venv\n"
    assert run(SHOW_METHOD, "./job.sh").stdout == ".venv\nspawn\n"
    assert run({}, "--python", sys.executable, ".venv/bin/pytest").stdout == ".venv\n"


@windows_only
@pytest.mark.windows
def test_a_batch_file(run):
    assert "(MP101)" in diagnosis(run({"main.py": bad_example("MP101"), "job.bat": "@python main.py"}, "job.bat"))


@pytest.mark.parametrize("name", ["tool", "tool/__main__.py"])
def test_a_file_with_no_suffix_and_a_folder_are_still_run_by_python(run, name):
    assert run({name: f"#!/usr/bin/env python2\n{SHOW_METHOD}"}, "tool").stdout == "spawn\n"


@pytest.mark.parametrize(
    ("arguments", "variables", "complaint"),
    [
        (["absent-tool"], {}, "no such command in PATH"),
        (["A=1"], {}, "name a script"),
        (["main.py"], {"VIRTUAL_ENV": "gone"}, "gone (VIRTUAL_ENV) does not exist"),
        (["--python", "main.py", "main.py"], {}, "main.py is not Python 3.11"),
        (["--timeout", "0", "main.py"], {}, "invalid positive value"),
        pytest.param(["job.sh"], {}, "job.sh: Permission denied", marks=posix_only),
        pytest.param(["plain.sh"], {}, "as in `mplint run bash plain.sh`", marks=posix_only),
    ],
)
def test_a_wrong_command_is_explained(run, arguments, variables, complaint):
    files = {"main.py": "", "job.sh": "#!/bin/sh\n", "plain.sh": "python main.py\n"}
    done = run(files, *arguments, env=os.environ | variables)
    assert (done.returncode, complaint in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_says_when_nothing_was_checked(run):
    done = run("print('ran')", sys.executable, "-I", "main.py")
    assert (done.stdout, done.returncode) == ("ran\n", 0)
    assert "nothing was checked" in diagnosis(done)


@windows_only
@pytest.mark.windows
def test_the_status_of_a_crash_passes_through(run):
    assert run("import os\nos._exit(-1073741819)").returncode == 0xC0000005


@pytest.mark.windows
def test_stops_a_pool_inside_a_virtual_environment(run, tmp_path):
    """On Windows such a Python is a launcher, which puts the real one in a job of its own."""
    done = run(bad_example("MP201"), "--python", str(make_environment(tmp_path / "bare")), "main.py")
    assert "(MP201)" in diagnosis(done)


@pytest.mark.windows
def test_workers_end_with_a_program_that_has_crashed(run):
    done = run("""
        import multiprocessing, os, threading
        def work(ready):
            ready.set()
            threading.Event().wait()
        if __name__ == "__main__":
            multiprocessing.Process(target=work, args=[ready := multiprocessing.Event()]).start()
            ready.wait()
            os._exit(3)
    """)
    assert done.returncode == 3


@pytest.mark.windows
def test_what_a_successful_program_leaves_running_stays(tmp_path):
    files = {
        "main.py": "import subprocess, sys\nsubprocess.Popen([sys.executable, 'server.py'], stdin=0, stdout=1)",
        "server.py": "print(input())",
    }
    write(tmp_path, files)
    command = [sys.executable, "-m", "mplint", "run", "main.py"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.wait(120) == 0
        assert process.communicate("still here\n")[0] == "still here\n"

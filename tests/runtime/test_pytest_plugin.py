import os
import re
import sys
from xml.etree import ElementTree

import pytest
from run_support import FORKSERVER, finish, windows_only, write

SUITE = """
import multiprocessing, subprocess, sys, threading
import pytest

class TwoParts(Exception):
    def __init__(self, first, second):
        super().__init__(first)

def fail():
    raise TwoParts(1, 2)

def put_lock(queue):
    queue.put(threading.Lock())

@pytest.fixture(scope="module")
def shared_pool():
    with multiprocessing.Pool(1) as pool:
        yield pool

def test_method(shared_pool, request):
    method = request.config.getoption("mplint_start_method")
    assert (multiprocessing.get_start_method(), shared_pool.apply(abs, [-1])) == (method, 1)

@pytest.mark.parametrize("attempt", [1, 2])
def test_lambda(attempt):
    multiprocessing.Pipe()[0].send(lambda: 0)

def test_expected():
    with pytest.raises(Exception):
        multiprocessing.Pipe()[0].send(lambda: 0)

def test_lost_result():
    multiprocessing.Pool(1).apply(fail)

def test_lost_item():
    multiprocessing.Process(target=put_lock, args=[queue := multiprocessing.Queue()]).start()
    queue.get()

def test_script():
    subprocess.run([sys.executable, "unguarded.py"], check=True)

def test_unrelated(shared_pool):
    assert shared_pool.apply(abs, [-1]) == 2
"""


def run_pytest(folder, files, *arguments):
    """Loads the plugin by the name of its entry point, and spares the time that other plugins take to load."""
    write(folder, {"pytest.ini": "", **files})
    command = [sys.executable, "-m", "pytest", "-p", "mplint", *arguments]
    return finish(command, folder, env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})


def codes_by_failed_test(junit):
    cases = ElementTree.parse(junit).iter("testcase")
    return {case.get("name"): re.findall(r"\((MP\d+)\)", case[0].text) for case in cases if len(case)}


@pytest.mark.parametrize(
    ("method", "options"),
    [
        pytest.param("spawn", [], marks=pytest.mark.windows),
        pytest.param("forkserver", ["-p", "xdist", "-n1"], marks=FORKSERVER.marks),
    ],
    ids=["spawn", "forkserver under xdist"],
)
def test_each_failure_gets_its_own_diagnosis_and_no_hang_ends_the_run(tmp_path, method, options):
    files = {"test_it.py": SUITE, "unguarded.py": "import multiprocessing\nmultiprocessing.Pool(1).apply(int)"}
    done = run_pytest(tmp_path, files, f"--mplint-start-method={method}", "--junit-xml=out.xml", *options)
    assert codes_by_failed_test(tmp_path / "out.xml") == {
        "test_lambda[1]": ["MP102"],
        "test_lambda[2]": ["MP102"],
        "test_lost_result": ["MP107"],
        "test_lost_item": ["MP104"],
        "test_script": ["MP201"],
        "test_unrelated": [],
    }, done.stdout
    assert "assert 1 == 2" in done.stdout
    assert "sent from test_it.py:25" in done.stdout
    assert "6 failed, 2 passed" in done.stdout


def test_the_method_holds_from_conftest_on_and_a_failed_import_is_explained(tmp_path):
    files = {
        "conftest.py": "import multiprocessing\nassert multiprocessing.get_start_method() == 'spawn'",
        "test_it.py": "import multiprocessing\nmultiprocessing.Process(target=lambda: 0).start()",
    }
    output = run_pytest(tmp_path, files, "--mplint-start-method", "spawn").stdout
    assert "ERROR collecting test_it.py" in output
    assert "target: lambda (MP102)" in output


def test_without_its_option_it_loads_and_changes_nothing(tmp_path):
    test = """
        import os, sys, threading
        def test():
            ours = {name for name in sys.modules if "mplint" in name and not name.startswith("__editable__")}
            assert ours == {"mplint", "mplint.frontends", "mplint.frontends.pytest_plugin"}
            assert "mplint-" not in os.environ.get("PYTHONPATH", "")
            assert threading.active_count() == 1
    """
    write(tmp_path, {"pytest.ini": "", "test_it.py": test})
    done = finish([sys.executable, "-m", "pytest"], tmp_path)
    assert "1 passed" in done.stdout
    assert "mplint:" not in done.stdout


@windows_only
def test_a_method_that_the_platform_lacks_is_explained(tmp_path):
    done = run_pytest(tmp_path, {}, "--mplint-start-method=forkserver")
    assert (done.returncode, "this platform has no forkserver" in done.stderr) == (4, True)

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from run_support import (
    FORK,
    FORKSERVER,
    RUN,
    SHOW_METHOD,
    STOPPED,
    bad_example,
    diagnosis,
    make_environment,
    posix_only,
)


def test_passes_arguments_streams_and_status_through(run):
    program = "import sys\nprint(sys.argv, input())\nprint('warning', file=sys.stderr)\nsys.exit(7)"
    done = run(program, "main.py", "--start-method", "-m", "--", "a b", "-h", input="typed\n")
    assert done.stdout == "['main.py', '--start-method', '-m', '--', 'a b', '-h'] typed\n"
    assert (done.stderr, done.returncode) == ("warning\n", 7)


def test_runs_a_module(run):
    done = run({"tools/job.py": "import sys\nprint(__name__, sys.argv[1:])"}, "-m", "tools.job", "-x")
    assert done.stdout == "__main__ ['-x']\n"


@pytest.mark.parametrize("method", [None, FORKSERVER, FORK])
def test_sets_the_default_start_method(run, method):
    options = ["--start-method", method] if method else []
    assert run(SHOW_METHOD, *options, "main.py").stdout == f"{method or 'spawn'}\n"


def test_sets_it_for_multiprocess_too(run):
    pytest.importorskip("multiprocess")
    assert run(SHOW_METHOD.replace("multiprocessing", "multiprocess")).stdout == "spawn\n"


@posix_only
def test_the_program_may_still_choose_its_own(run):
    assert run(f"import multiprocessing\nmultiprocessing.set_start_method('fork')\n{SHOW_METHOD}").stdout == "fork\n"


def test_keeps_the_search_path_and_the_users_sitecustomize(run, tmp_path):
    files = {
        "site/sitecustomize.py": "MINE = True",
        "main.py": "import sys, sitecustomize as s\nprint(s.MINE, sys.path)",
    }
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    done = run(files, env=environment)
    plain = subprocess.run([sys.executable, "main.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout == plain.stdout
    assert done.stdout.startswith("True")


def test_runs_under_a_python_without_mplint(run, tmp_path):
    python = make_environment(tmp_path / "bare").relative_to(tmp_path)
    done = run(bad_example("MP101"), "--python", str(python), "main.py")
    assert "(MP101)" in diagnosis(done)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.py"], "no such file: absent.py"),
        (["-m"], "name a script"),
        (["--start-method", "thread", "main.py"], "invalid choice"),
        (["--python", "./absent", "main.py"], "./absent is not Python 3.11"),
        (["book.ipynb"], "is a notebook"),
    ],
)
def test_a_wrong_call_is_explained(run, arguments, complaint):
    done = run({"main.py": "", "book.ipynb": "{}"}, *arguments)
    assert (done.returncode, complaint in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_a_working_crossing_is_pickled_once_and_loads_no_diagnosis(run):
    done = run("""
        import multiprocessing, sys
        class Counted:
            def __reduce__(self):
                print("pickled")
                return int, ()
        if __name__ == "__main__":
            with multiprocessing.Pool(1) as pool:
                pool.apply(abs, [Counted()])
            print([name for name in sys.modules if name.endswith((".diagnosis", ".walk"))])
    """)
    assert (done.stdout, done.stderr, done.returncode) == ("pickled\n[]\n", "", 0)


def test_a_program_that_tries_the_pickler_itself_is_left_alone(run):
    done = run("""
        from multiprocessing.reduction import ForkingPickler
        try:
            ForkingPickler.dumps(lambda: 0)
        except Exception:
            print("serial")
    """)
    assert (done.stdout, done.stderr, done.returncode) == ("serial\n", "", 0)


def test_lists_every_culprit_with_its_place_and_the_line_that_started_the_workers(run):
    done = run("""
        import multiprocessing, threading
        class Job:
            def __init__(self):
                self.key = lambda row: row
                self.locks = [threading.Lock() for _ in range(1500)]
        def work(job):
            pass
        def main():
            multiprocessing.Process(target=work, args=(Job(),)).start()
        if __name__ == "__main__":
            main()
    """)
    *lines, error = diagnosis(done).splitlines()
    assert lines == [
        "mplint run: cannot send a new process its target and arguments",
        "  job.key: lambda (MP102)",
        "    defined at main.py:4",
        "    help: use a module-level function, `functools.partial` or `operator`",
        "  job.locks[0]: `threading.Lock` cannot be pickled (MP104), and 1,499 more like it",
        "    held by Job (main.py:2)",
        "    help: create it in the worker, or drop it in `__getstate__` and rebuild it there",
        "  workers started at main.py:9  multiprocessing.Process(target=work, args=(Job(),)).start()",
        "    called from main.py:11  main()",
    ]
    assert "local object" in error
    assert done.returncode == 1
    assert done.stderr.startswith("Traceback")


@pytest.mark.parametrize(
    ("code", "culprit", "is_stopped"),
    [
        ("MP101", "func: nested function `make_scaler.<locals>.scale`", False),
        ("MP102", "key: lambda", False),
        ("MP103", "item.__class__: local class `main.<locals>.Box`", False),
        ("MP104", "func.__self__.lock: `threading.Lock` cannot be pickled", False),
        ("MP105", "square: is defined under the main guard", True),
        ("MP106", "func: `rounded.<locals>.wrapper` replaces `root` without taking its name", False),
        ("MP107", "BadRow: exception `BadRow` cannot be rebuilt from its `args`", True),
        ("MP201", "main.py:8: starts processes whenever the module is imported", True),
        ("MP203", "main.py:4: sets the start method whenever the module is imported", True),
        ("MP301", "dataset.last_loss: non-leaf tensor that requires grad", False),
    ],
)
def test_diagnoses_the_bad_examples(run, code, culprit, is_stopped):
    if code == "MP301":
        pytest.importorskip("torch")
    done = run(bad_example(code))
    text = diagnosis(done)
    assert text.count(f"  {culprit} ({code})\n") == 1
    assert "  workers started at main.py:" in text
    assert (done.returncode, STOPPED in text) == (1, is_stopped)
    assert "leaked" not in done.stderr


@posix_only
@pytest.mark.parametrize("code", ["MP105", "MP201"])
def test_stops_a_hang_under_forkserver(run, code):
    text = diagnosis(run(bad_example(code), "--start-method", "forkserver", "main.py"))
    assert f"({code})" in text
    assert STOPPED in text


def test_a_daemon_that_starts_workers(run):
    text = diagnosis(run(bad_example("MP204")))
    assert "  this worker: is a daemon, and may not start processes (MP204)\n" in text
    assert "  started at main.py:5  with Pool(2) as pool:\n    called from main.py:10" in text
    assert (text.count("mplint run:"), STOPPED in text) == (1, False)


@pytest.mark.parametrize(
    "start",
    [
        "pool = multiprocessing.Pool(1); pool.apply(work)",
        "p = multiprocessing.Process(target=work); p.start(); p.join()",
    ],
    ids=["for a task", "as it starts"],
)
def test_a_module_that_starts_workers_when_a_worker_imports_it(run, start):
    files = {"main.py": "if __name__ == '__main__':\n    import job\n    job.main()"}
    job = f"import multiprocessing\ndef work(): pass\nmultiprocessing.Pool(1).terminate()\ndef main(): {start}"
    text = diagnosis(run(files | {"job.py": job}))
    assert "job.py:3: starts processes whenever the module is imported (MP201)" in text
    assert "MP204" not in text


def test_follows_the_path_that_the_pickler_took(run):
    program = PRELUDE + "lock = make_lock(); multiprocessing.Pool(1).apply(make_lock, [[[[lock]], lambda: 0, lock]])"
    culprits = [line for line in diagnosis(run(program)).splitlines() if "(MP" in line]
    assert [line.partition(":")[0] for line in culprits] == ["  number[0][0][0]['lock']", "  number[1]"]


PRELUDE = """
import multiprocessing, sqlite3, threading
from concurrent.futures import ProcessPoolExecutor
def make_lock(number=0):
    return {"lock": threading.Lock()}
def put_lock(queue):
    queue.put(make_lock())
def raise_lock():
    raise ValueError(threading.Lock())
class Worker(multiprocessing.Process):
    pass
class Scorer:
    def __score(self):
        pass
    def task(self):
        return self.__score
class Forwards:
    def __init__(self):
        self.inner = []
    def __getattr__(self, name):
        return getattr(self.inner, name)
if __name__ == "__main__":
    """
CROSSINGS = {
    "pool result": ("multiprocessing.Pool(1).map(make_lock, [0])", "result['lock']: `threading.Lock`"),
    "pool exception": ("multiprocessing.Pool(1).apply(raise_lock)", "exception.args[0]: `threading.Lock`"),
    "pool initializer": ("multiprocessing.Pool(1, print, [make_lock()])", "initargs[0]['lock']: `threading.Lock`"),
    "executor task": ("ProcessPoolExecutor(1).submit(make_lock, make_lock()).result()", "number['lock']: `thr"),
    "executor map": ("list(ProcessPoolExecutor(1).map(print, [make_lock()]))", "item['lock']: `threading.Lock`"),
    "executor result": ("ProcessPoolExecutor(1).submit(make_lock).result()", "result['lock']: `threading.Lock`"),
    "manager": ("multiprocessing.Manager().dict()['a'] = make_lock()", "args[1]['lock']: `threading.Lock`"),
    "pipe": ("multiprocessing.Pipe()[0].send(make_lock())", "item['lock']: `threading.Lock`"),
    "shared lock in a task": (
        "multiprocessing.Pool(1).apply(make_lock, [multiprocessing.Lock()])",
        "only as a process",
    ),
    "process subclass": ("w = Worker(); w.db = sqlite3.connect(':memory:'); w.start()", "self.db: `sqlite3.Conn"),
    "private method": ("multiprocessing.Pool(1).apply(Scorer().task())", "private method `Scorer.__score`"),
    "forwarding getattr": ("multiprocessing.Pool(1).apply(id, [Forwards()])", "`Forwards.__getattr__` calls itself"),
    "lost queue item": (
        "q = multiprocessing.Queue(); multiprocessing.Process(target=put_lock, args=[q]).start(); q.get()",
        "item['lock']: `threading.Lock`",
    ),
    "multiprocess": (
        "import multiprocess; multiprocess.Pool(1).apply(lambda a, b: 0, [lambda: 0, sqlite3.connect(':memory:')])",
        "  b: `sqlite3.Connection`",
    ),
    "joblib": (
        "import joblib; joblib.Parallel(2)([joblib.delayed(lambda a, b: 0)(lambda: 0, make_lock())])",
        "  b['lock']: `threading.Lock`",
    ),
}


@pytest.mark.parametrize("name", CROSSINGS)
def test_names_the_culprit_in_each_kind_of_crossing(run, name):
    if name in ("multiprocess", "joblib"):
        pytest.importorskip(name)
    statement, culprit = CROSSINGS[name]
    done = run(PRELUDE + statement)
    text = diagnosis(done)
    assert culprit in text
    assert text.count("help:") == 1
    assert statement in text
    assert done.returncode == 1


def test_a_lost_item_stops_the_program_even_with_no_culprit(run):
    done = run("""
        import multiprocessing
        class FailsOnce:
            errors = [OSError("No space left on device")]
            def __reduce__(self):
                if self.errors:
                    raise self.errors.pop()
                return int, ()
        queue = multiprocessing.Queue()
        queue.put(FailsOnce())
        queue.get()
    """)
    assert "raised at main.py:6" in diagnosis(done)
    assert "Python's error: OSError: No space left on device" in diagnosis(done)
    assert STOPPED in done.stderr


def test_names_the_lines_of_a_program_that_has_no_file(run):
    inner = "import multiprocessing\ndef work(): pass\nmultiprocessing.Pool(1).apply(work)"
    text = diagnosis(run(f"import subprocess, sys\nsubprocess.call([sys.executable, '-c', {inner!r}])"))
    assert "work: is in a main module that workers do not import (MP105)" in text
    assert "workers started at <string>:3" in text


def test_an_error_that_nobody_reads_is_shown_and_the_status_kept(run):
    done = run(PRELUDE + "pool = multiprocessing.Pool(1); pool.apply_async(lambda: 0).wait(); pool.terminate()")
    assert "func: lambda (MP102)" in diagnosis(done)
    assert done.returncode == 0


def test_culprits_that_only_the_child_would_meet_are_listed_with_the_others(run):
    done = run(PRELUDE + "\n    ".join(["def late(*args): pass", "Worker(target=late, args=[make_lock()]).start()"]))
    assert "target: `late` is defined under the main guard (MP105)" in diagnosis(done)
    assert "args[0]['lock']" in diagnosis(done)


def test_a_function_in_a_packages_main_module_is_not_importable(run):
    program = "import multiprocessing\ndef work():\n    pass\nmultiprocessing.Pool(1).apply(work)"
    text = diagnosis(run({"tool/__init__.py": "", "tool/__main__.py": program}, "-m", "tool"))
    assert "work: is in a main module that workers do not import (MP105)\n" in text
    assert f"    defined at tool{os.sep}__main__.py:2" in text


def test_a_missing_guard_is_found_behind_a_later_error_and_a_replaced_search_path(run):
    library = """
        import multiprocessing, os
        def fit():
            os.environ["PYTHONPATH"] = "elsewhere"
            try:
                multiprocessing.Pool(1).apply(int)
            except RuntimeError:
                raise KeyError("clean-up went wrong")
    """
    text = diagnosis(run({"library.py": library, "main.py": "import library\nlibrary.fit()"}))
    assert "main.py:2: starts processes whenever the module is imported (MP201)" in text


def test_any_other_failure_to_import_the_script_stops_the_pool(run):
    text = diagnosis(run("import os\nos.mkdir('out')" + PRELUDE + "multiprocessing.Pool(1).apply(int)"))
    assert "main.py:2: fails when a worker imports the module" in text
    assert "FileExistsError" in text


@pytest.mark.slow
def test_stops_a_loader_whose_batch_cannot_be_pickled(run):
    pytest.importorskip("torch")
    done = run("""
        from torch.utils.data import DataLoader
        def collate(rows):
            return {"rows": (row for row in rows)}
        if __name__ == "__main__":
            list(DataLoader([1, 2], collate_fn=collate, num_workers=1))
    """)
    text = diagnosis(done)
    assert "batch['rows']: generator cannot be pickled (MP104)\n    defined at main.py:3" in text
    assert "workers started at main.py:5" in text
    assert STOPPED in text


@pytest.mark.skipif(sys.platform != "linux", reason="tensors are shared by descriptor only on Linux")
@pytest.mark.slow
def test_explains_a_worker_killed_by_a_torch_generator(run):
    pytest.importorskip("torch")
    done = run("import torch" + PRELUDE + "w = Worker(target=id, args=[torch.Generator()]); w.start(); w.join()")
    assert "`torch.Generator` kills a starting worker (MP104)" in diagnosis(done)


@pytest.mark.skipif(sys.platform != "linux", reason="tensors are shared by descriptor only on Linux")
@pytest.mark.slow
def test_explains_running_out_of_descriptors(run):
    pytest.importorskip("torch")
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))\n"
    done = run(limit + bad_example("MP303"), "--start-method", "fork", "main.py")
    assert "(MP303)" in diagnosis(done)


WAITS = """
import sys, time
try:
    print("ready", flush=True)
    time.sleep(100)
except KeyboardInterrupt:
    time.sleep(float(sys.argv[1]))
    sys.exit(5)
"""


def start(tmp_path, program, *arguments, **options):
    Path(tmp_path, "main.py").write_text(program)
    command = [*RUN, "main.py", *arguments]
    process = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, start_new_session=True, **options)
    assert process.stdout.readline() == b"ready\n"
    return process


@posix_only
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 5), (signal.SIGTERM, 128 + signal.SIGTERM)])
def test_a_signal_to_mplint_reaches_the_program(tmp_path, number, status):
    # A test run in the background inherits an ignored SIGINT.
    with start(tmp_path, WAITS, "0", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        process.send_signal(number)
        assert process.wait(60) == status


@posix_only
def test_ctrl_c_at_a_terminal_reaches_the_program_once(tmp_path):
    def take_terminal():
        import fcntl
        import termios

        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    keyboard, terminal = os.openpty()
    with start(tmp_path, WAITS, "1.6", stdin=terminal, preexec_fn=take_terminal) as process:
        os.write(keyboard, b"\x03")
        assert process.wait(60) == 5
    os.close(keyboard)
    os.close(terminal)

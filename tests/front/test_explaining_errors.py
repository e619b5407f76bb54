"""`mplint explain`, given what a user has in hand."""

import pytest

from mplint.report.symptoms import recognise

LOCAL = "AttributeError: Can't pickle local object 'make_scaler.<locals>.scale'"


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        (LOCAL, "MP101 MP103 MP106"),
        ("PicklingError: Can't pickle local object <function f.<locals>.g at 0x7f>", "MP101 MP103 MP106"),
        ("Can't get local object 'A.__init__.<locals>.<lambda>'", "MP102"),
        ("Can't pickle <function <lambda> at 0x1>: attribute lookup <lambda> on __main__ failed", "MP102"),
        ("Can\u2019t pickle local object ...", "MP101 MP102 MP103 MP106"),
        ("Can't pickle <function f at 0x1>: it's not the same object as a.f", "MP106"),
        ("TypeError: cannot pickle '_thread.RLock' object", "MP104"),
        ("TypeError: cannot pickle 'TextIOWrapper' instances", "MP104"),
        ("TypeError: h5py objects cannot be pickled", "MP104"),
        ("Error sending result: '[1]'. Reason: 'TypeError(\"cannot pickle \\'generator\\' object\")'", "MP104"),
        ("Can't get attribute 'f' on <module '__mp_main__'>\nBrokenProcessPool: terminated abruptly", "MP105"),
        ("TypeError: MyError.__init__() missing 1 required positional argument", "MP107"),
        ("        An attempt has been made to start a new process before the", "MP201"),
        ("RuntimeError: Cowardly refusing to serialize non-leaf tensor which requires_grad", "MP301"),
        ("\x1b[31mRuntimeError\x1b[0m: Cannot re-initialize CUDA in forked subprocess", "MP302"),
        ("AssertionError: can only test a child process", "MP501"),
        ("ValueError: persistent_workers option needs num_workers > 0", "MP508"),
        ("RuntimeError: [gloo] Connection closed by peer", "MP602"),
    ],
)
def test_errors_lead_to_their_rules(text, codes):
    assert [" ".join(symptom.codes) for symptom in recognise(text)] == [codes]


def test_the_finding_that_the_error_names_is_shown_although_it_is_silenced(sample, write, cli):
    other = "import multiprocessing\ndef go():\n    def inner(x): ...\n    multiprocessing.Pool().map(inner, [])\n"
    write({"other.py": other, "mplint.toml": 'ignore = ["MP1"]'})
    run = cli("explain", LOCAL)
    assert run.status == 0
    assert "MP101 nested-function" in run.out
    assert "1 finding here can cause it:\n\nlib/tasks.py:2:9: MP101" in run.out
    assert "other.py" not in run.out
    assert "No finding here names the same thing. 1 other" in cli("explain", LOCAL, "other.py").out


@pytest.mark.parametrize("more", [[], ["-"]])
def test_a_real_traceback_on_standard_input(sample, cli, python, more):
    out = cli("explain", *more, stdin=python("quick.py").err.encode()).out
    assert "quick.py:5:24: MP102" in out
    assert "MP101" not in out


def test_errors_without_a_finding_or_a_rule(sample, cli):
    assert "No finding here matches" in cli("explain", "context has already been set").out
    assert cli("explain", "ZeroDivisionError: division by zero").status == 2

"""The options and settings that people bring along from ruff."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mplint.base.catalogue import SEVERITIES, all_rules

CLOSURE, LAMBDA = "lib/tasks.py:2:9 MP101", "quick.py:5:24 MP102"
PROCESS = (
    "import multiprocessing\n\nif __name__ == '__main__':\n    multiprocessing.Process(target=lambda: 1).start()\n"
)


def test_a_developers_python_does_not_hide_what_breaks_on_a_supported_one(write, found, cli):
    write({"a.py": PROCESS, ".python-version": "3.12", "mplint.toml": 'platforms = ["linux"]'})
    assert found() == []
    assert found("--python-version=3.14") == ["a.py:4:36 MP102"]
    write({"pyproject.toml": '[project]\nrequires-python = ">=3.11"'})
    assert found() == found("--target-version=3.12+") == ["a.py:4:36 MP102"]
    write({"mplint.toml": 'platforms = ["linux"]\ntarget-version = ["py311", "py313"]'})
    assert cli()[:2] == (0, "All checks passed! Checked 1 file for Linux with Python 3.11, 3.13.\n")


@pytest.mark.parametrize(
    ("settings", "arguments", "expected"),
    [
        ('select = ["MP101"]\nextend-select = ["MP102"]', "", [CLOSURE, LAMBDA]),
        ('ignore = ["MP101"]\nextend-ignore = ["MP102"]', "", []),
        ('ignore = ["MP101", "MP102"]', "--extend-select MP102", [LAMBDA]),
        ('exclude = ["main.py"]\nextend-exclude = ["quick.py"]', "", []),
        ('[tool.mplint]\nignore = ["MP101"]', "", [LAMBDA]),
        ('ignore = ["MP101"]', "--config other.toml", [CLOSURE]),
        ('ignore = ["MP101"]', "--config extend-ignore=['MP102']", []),
        ("", "--extend-ignore MP101 --extend-exclude quick.py", []),
    ],
)
def test_settings_in_a_file_of_their_own(sample, write, found, settings, arguments, expected):
    write({"mplint.toml": settings, "other.toml": 'ignore = ["MP102"]'})
    assert found(*arguments.split()) == expected


def test_settings_for_the_run(sample, write, cli):
    write({"mplint.toml": 'output-format = "gitlab"\nunsafe-fixes = true'})
    assert [row["check_name"] for row in json.loads(cli().out)] == ["MP101", "MP102"]
    assert cli("--output-format=concise").out.count("MP10") == cli("--statistics").out.count("MP10") == 2
    write({"c.yaml": "num_workers: 3\n"})
    assert "+num_workers: 0" in cli("--diff", "--platform=windows").out
    safe = cli("--diff", "--platform=windows", "--no-unsafe-fixes")
    assert "num_workers" not in safe.out
    assert safe.err.startswith("c.yaml:1:14: MP401 is left: unsafe: ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--isolated", "unknown option `--isolated`\n"),
        ("--confg x", "did you mean `--config`?"),
        ("lib/zzz.py", "no such file or folder: `lib/zzz.py`\n"),
        ("--config absent.toml", "absent.toml: cannot be read"),
        ("--config select=MP1", "is neither a file nor `KEY = VALUE`"),
        ("--config target-version=3.10", "must be in quotes"),
        ("--config fail-on='error'", "`fail-on` cannot be `error`; choose from crash, silent, advice"),
        ("--python-version 4", "unknown Python version `4`"),
        ("--add-noqa --fix", "`--add-noqa` cannot be combined with `--fix`"),
        ("--watch -o out", "`--watch` cannot be combined with `--output-file`"),
    ],
)
def test_wrong_calls(sample, cli, arguments, message):
    run = cli(*arguments.split())
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_quiet_verbose_and_show_files(sample, cli):
    assert len(cli("-q", "--output-format=concise").out.splitlines()) == 2
    assert cli("-q", "--select=MP5") == (0, "", "")
    assert f"mplint: settings: {sample / 'pyproject.toml'}\n" in cli("-v").err
    assert cli("--show-files", "lib").out.splitlines() == [str(sample / "lib" / n) for n in ("__init__.py", "tasks.py")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f(lambda: 1)  ", "f(lambda: 1)  # noqa: MP102"),
        ("f(lambda: 1)  # noqa: E501 too long", "f(lambda: 1)  # noqa: E501, MP102 too long"),
        ("f(lambda: 'é')  # why", "f(lambda: 'é')  # why  # noqa: MP102"),
        ("f(lambda: '# noqa: E1')", "f(lambda: '# noqa: E1')  # mplint: ignore[MP102]"),
        ("f(lambda: '''\r\n''')", "f(lambda: '''\r\n''')  # noqa: MP102"),
        ("f(lambda: \\\r\n 1); f(lambda: 2)", "f(lambda: \\\r\n 1); f(lambda: 2)  # noqa: MP102"),
    ],
)
def test_add_noqa(write, cli, found, before, after):
    head = "import multiprocessing\r\ndef f(g): multiprocessing.Pool().apply(g)\r\ndef go(): "
    Path("a.py").write_bytes(f"{head}{before}\r\n".encode())
    assert cli("--add-noqa").status == 0
    assert Path("a.py").read_bytes().decode() == f"{head}{after}\r\n"
    assert found("--extend-select=MP002") == []
    assert found("--ignore-noqa")[0] == "a.py:3:13 MP102"


def test_add_noqa_in_notebooks_and_configs(write, cli, found, notebook, script):
    write({"n.ipynb": notebook("x = 1", script), "a.yaml": "num_workers: 2\n", "b.json": '{"num_workers": 2}'})
    run = cli("--add-noqa", "--platform=windows")
    assert (run.status, run.out) == (1, "")
    assert run.err == "mplint: warning: b.json:1:17: MP401 got no comment\nAdded `# noqa` for 2 findings.\n"
    assert found("--platform=windows") == ["b.json:1:17 MP401"]
    assert cli("--add-noqa", "-", stdin=script.encode()).out == script.replace("2]))", "2]))  # noqa: MP102")


@pytest.mark.parametrize(
    ("file", "row", "comment", "is_unused"),
    [
        ("lib/tasks.py", 2, "# noqa: MP101", False),
        ("main.py", 7, "# mplint: ignore[MP1]", False),
        ("lib/tasks.py", 2, "# noqa: MP101, MP102", True),
        ("main.py", 1, "# mplint: ignore", True),
        ("main.py", 1, "# noqa: MP999", True),
        ("main.py", 1, "# noqa", False),
        ("main.py", 1, "# noqa: E501", False),
        ("main.py", 1, "# noqa: MP101, MP002", False),
        ("main.py", 1, "; text = '# noqa: MP101'", False),
    ],
)
def test_unused_comments(sample, found, file, row, comment, is_unused):
    lines = Path(file).read_text().split("\n")
    place = f"{file}:{row}:{len(lines[row - 1]) + 3} MP002"
    lines[row - 1] += f"  {comment}"
    Path(file).write_text("\n".join(lines))
    assert (place in found("--extend-select=MP002")) == is_unused
    assert place not in found("--select=ALL")


def test_a_comment_for_a_rule_that_is_off_is_not_unused(write, found):
    write({"a.py": "x = 1  # noqa: MP101\n"})
    assert (found("--select=MP002,MP1"), found("--select=MP002,MP2")) == (["a.py:1:8 MP002"], [])


def test_every_rule_has_a_known_severity():
    assert {rule.severity for rule in all_rules().values()} <= set(SEVERITIES)


def test_severity_decides_levels_and_the_exit_status(sample, write, cli):
    write({"a.py": "x = 1  # noqa: MP101\n", "mplint.toml": 'extend-select = ["MP002"]'})
    assert re.findall(r"(?m)^::(\w+)", cli("--output-format=github").out) == ["notice", "error", "error"]
    assert [row["severity"] for row in json.loads(cli("--output-format=gitlab").out)][:2] == ["minor", "critical"]
    (run,) = json.loads(cli("--output-format=sarif").out)["runs"]
    assert [result["level"] for result in run["results"]] == ["note", "error", "error"]
    assert not any("{{" in rule["help"]["text"] for rule in run["tool"]["driver"]["rules"])
    assert [cli("a.py", *more).status for more in ([], ["--fail-on=silent"], ["--fail-on=crash"])] == [1, 0, 0]
    assert cli("--fail-on=crash").status == 1


def test_changed_files_answer_for_the_faults_that_pass_through_them(sample, write, found, cli):
    write({"chart/job.yaml": "workers: {{ .Values.workers }}\n{{- if .Values.x }}\nnum_workers: [\n", "b.py": ""})
    assert found("--changed", "chart/job.yaml", "b.py") == []
    assert found("--changed", "main.py") == [CLOSURE]
    cli("--write-baseline")
    assert found("--changed", "main.py", "--baseline=mplint-baseline.json") == []


def test_a_folder_named_server_is_still_checked(write, python, script):
    write({"server/a.py": script})
    assert python("-m", "mplint", "server").out.startswith("server/a.py:5:24: MP102")


def test_watch_follows_edits_new_files_and_settings(sample, write, script):
    command = [sys.executable, "-m", "mplint", "--watch", "--output-format=concise"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as watcher:

        def next_report():
            return next(line for line in watcher.stdout if re.match("Found|All|mplint: error", line))

        try:
            assert next_report().startswith("Found 2 ")
            write({"main.py": ""})
            assert next_report().startswith("Found 1 ")
            write({"mplint.toml": "select = ["})
            assert "mplint.toml: not valid TOML" in next_report()
            write({"lib/new.py": script, "mplint.toml": ""})
            while not next_report().startswith("Found 2 "):
                pass
        finally:
            watcher.kill()


def test_a_printed_warning_is_advice_and_a_deadlock_is_a_crash(write, cli):
    program = (all_rules()["MP502"].examples / "bad.py").read_text()
    write({"a.py": program})
    assert re.findall(r"(?m)^    (fails|applies):", cli("--select=MP502").out) == ["fails"]
    unset = "".join(line for line in program.splitlines(True) if "TOKENIZERS_PARALLELISM" not in line)
    write({"a.py": unset, "requirements.txt": "tokenizers==0.15"})
    run = cli("--select=MP502", "--fail-on=silent")
    assert (run.status, re.findall(r"(?m)^    (fails|applies):", run.out)) == (0, ["applies"])


def test_the_manual_names_every_option_and_key(cli, capsysbinary, write):
    docs = Path(__file__).parents[2] / "docs"
    with pytest.raises(SystemExit):
        cli("--help")
    flags = set(re.findall(r"--[a-z][a-z-]+", capsysbinary.readouterr().out.decode()))
    named = set(re.findall(r"--[a-z][a-z-]+", (docs / "cli.md").read_text(encoding="utf-8")))
    assert flags ^ named == {"--help", "--version", "--read-installed"}
    keys = cli("--config", "zzz = 1").err.partition("choose from ")[2].strip().split(", ")
    assert len(keys) > 10
    assert [key for key in keys if f"`{key}`" not in (docs / "settings.md").read_text(encoding="utf-8")] == []

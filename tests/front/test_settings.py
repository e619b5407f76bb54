import pytest

from mplint.base.settings import Settings, SettingsError, load_settings

TOML = """\
# Réglages
[tool.mplint]
select = ["MP1", "MP201"]
ignore = ["MP106"]
exclude = ["old", "my scripts"]
platforms = ["Windows", "linux"]
baseline = "known.json"
per-file-ignores = { "tests/*" = ["MP101", "MP2"], "a.py" = ["MP102"] }
"""
INI = """\
[metadata]
description = 100% réel
[mplint]
select = "MP1,MP201"
ignore = MP106  # too noisy here
exclude =
    old,
    my scripts
platforms = windows linux
baseline = known.json
per_file_ignores =
    tests/*: MP101, MP2
    a.py:MP102
"""


@pytest.mark.parametrize(("name", "text"), [("pyproject.toml", TOML), ("setup.cfg", INI)], ids=["toml", "cfg"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_both_files_give_the_same_settings_however_they_are_saved(write, name, text, encoding):
    root = write({name: text.replace("\n", "\r\n").encode(encoding)})
    assert load_settings(root) == Settings(
        select=("MP1", "MP201"),
        ignore=("MP106",),
        exclude=("old", "my scripts"),
        platforms=("linux", "windows"),
        per_file_ignores=(("tests/*", ("MP101", "MP2")), ("a.py", ("MP102",))),
        baseline=root / "known.json",
        path=root / name,
    )


def test_files_of_other_tools_are_no_settings_even_when_broken(write):
    assert load_settings(write({"pyproject.toml": "[tool.ruff\n", "setup.cfg": "junk\n"})) is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('platform = ["linux"]', "unknown setting `platform`; did you mean `platforms`?"),
        ('platforms = ["darwin"]', "unknown platform `darwin`; did you mean `macos`?"),
        ("platforms = []", "`platforms` is empty"),
        ('select = ["mp101"]', "unknown rule code `mp101` in `select`; did you mean `MP101`?"),
        ('ignore = ["lambda"]', "did you mean `MP102`?"),
        ('select = ["M"]', "unknown rule code `M`"),
        ("select = [101]", "`select` must be a list of strings"),
        ('per-file-ignores = { "a.py" = ["E501"] }', "unknown rule code `E501` in `per-file-ignores`"),
        ('per-file-ignores = ["a.py"]', "must be a table"),
        ("baseline = true", "`baseline` must be the path of a file"),
        ('boundary = "x"', "[[tool.mplint.boundary]]"),
        ("select = [", "not valid TOML"),
        pytest.param("select = " + "[" * 5000, "not valid TOML", id="deep nesting"),
        pytest.param("a." * 100_000 + "a = 1", "limit of 100 levels", id="long dotted key"),
    ],
)
def test_a_wrong_setting_names_the_file_and_the_cause(write, line, message):
    root = write({"pyproject.toml": f"[tool.mplint]\n{line}\n"})
    with pytest.raises(SettingsError) as raised:
        load_settings(root)
    assert str(raised.value).startswith(f"{root / 'pyproject.toml'}: ")
    assert message in str(raised.value)


def test_the_longer_prefix_wins():
    assert Settings(select=("MP10", "MP201"), ignore=("MP2", "MP10")).codes == {"MP201"}


def test_a_new_selection_drops_the_files_ignore_and_a_new_ignore_adds_to_it():
    settings = Settings(select=("MP2",), ignore=("MP201",))
    assert settings.overridden(select=["MP201"]).codes == {"MP201"}
    assert settings.overridden(ignore=["MP202"]).codes == {"MP203", "MP204", "MP205", "MP206", "MP207"}


def test_the_environment_counts_from_the_settings_file(tmp_path):
    (tmp_path / "setup.cfg").write_text("[mplint]\npython = envs/train\nread-installed = false\n")
    settings = load_settings(tmp_path)
    assert (settings.python, settings.read_installed) == (tmp_path / "envs/train", False)
    assert settings.overridden(read_installed=True).read_installed

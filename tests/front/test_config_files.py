import pytest

from mplint.workspace.tree import open_project


def counts(root):
    """Each worker count as its key, its value and the text that its span covers."""
    project = open_project(root)
    return [
        (found.key, found.count, project.source(span.path).line(span.start.row)[span.start.column - 1 :])
        for found in project.worker_settings
        for span in [found.span]
    ]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.yaml", "data:\n  num_workers: 4  # é\n", [("num_workers", 4, "4  # é")]),
        ("a.yml", "x: {é😀: 1, workers_per_gpu: 2}", [("workers_per_gpu", 2, "2}")]),
        ("a.yaml", "# \u2028\x0c\nDATA:\n  NUM_WORKERS: 8", [("NUM_WORKERS", 8, "8")]),
        ("a.yaml", "n: &n 3\na: {num_workers: *n}\nb: {num_workers: *n}", [("num_workers", 3, "3")]),
        ("a.yaml", "a: &a\n  num_workers: 3\nb:\n  <<: *a", [("num_workers", 3, "3")]),
        (
            "a.yaml",
            "m: !new:x.Y\n  num_workers: 3\n---\nval_num_workers: 0",
            [("num_workers", 3, "3"), ("val_num_workers", 0, "0")],
        ),
        ("a.yaml", "n: 6\nd:\n  num_workers: ${n}\n  root: ${oc.env:X}", [("num_workers", 6, "6")]),
        ("a.yaml", "batch_size: 2\nworkers: 8", [("workers", 8, "8")]),
        ("a.yaml", "a: &a\n  self: *a\n  num_workers: 1", [("num_workers", 1, "1")]),
        (
            "a.json",
            '{\n\t"a": [{"dataloader_num_workers":12,}], // c\n}',
            [("dataloader_num_workers", 12, "12,}], // c")],
        ),
        ("a.toml", 'x = """\nnum_workers = 1\n"""\n[d]\nnum_workers = 2 # c', [("num_workers", 2, "2 # c")]),
        ("a.toml", "d = { lr = 1.5, num-workers = 1_0 }", [("num-workers", 10, "1_0 }")]),
    ],
)
def test_worker_counts(write, name, text, expected):
    assert counts(write({name: text.encode()})) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_configs_as_windows_editors_save_them(write, encoding):
    files = {"a.yaml": "# é\r\nnum_workers: 4\r\n", "b.json": '{"é": 1,\r\n"num_workers": 5}'}
    root = write({name: text.encode(encoding) for name, text in files.items()})
    assert counts(root) == [("num_workers", 4, "4"), ("num_workers", 5, "5}")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "# num_workers: 4\nnote: |\n  num_workers: 4"),
        ("a.yaml", "num_workers: true\nb: {num_workers: null}\nc: {num_workers: '${x}'}"),
        ("a.yaml", "bind: 0.0.0.0\nworkers: 4\nmax_workers: 3\npreprocessing_num_workers: 2"),
        ("a.yaml", "gunicorn:\n  num_workers: 4\nscaling_config:\n  num_workers: 2"),
        (".github/workflows/a.yml", "num_workers: 4"),
        ("docker-compose.yml", "NUM_WORKERS: 4"),
        ("outputs/.hydra/config.yaml", "num_workers: 4"),
        ("package-lock.json", '{"num_workers": 4}'),
    ],
)
def test_what_is_no_loader_count(write, name, text):
    assert counts(write({name: text})) == []


def test_dotted_targets_nest(write):
    hydra = "data:\n  _target_: a.Data\n  size: 2\n  step:\n    _target_: 'a.Step'\ntarget: label\n"
    root = write({"a.yaml": hydra, "b.json": '{"target": "b.Net", "params": {"on": true}}'})
    data, step, net = open_project(root).dotted_targets()
    assert (data.name, data.arguments) == ("a.Data", {"size": 2, "step": step})
    assert (step.name, step.span.start.row, step.span.start.column) == ("a.Step", 5, 15)
    assert (net.name, net.arguments) == ("b.Net", {"on": True})


def test_yaml_tags_run_nothing(write):
    root = write({"a.yaml": "x: !!python/object/apply:os.mkdir [made]\nnum_workers: 2"})
    assert counts(root) == [("num_workers", 2, "2")]
    assert not (root / "made").exists()


def test_many_merged_mappings(write):
    keys = "".join(f"k{number}: 1, " for number in range(20_000))
    text = (
        f"e: &e {{}}\na: &a {{_target_: a.A, k0: 2, x: 3}}\nb: &b {{x: 4}}\nm: {{{keys}<<: [{'*e,' * 50_000}*a, *b]}}"
    )
    _, merged = open_project(write({"a.yaml": text})).dotted_targets()
    assert (merged.arguments["k0"], merged.arguments["x"]) == (1, 3)


ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("aliases.yaml", ALIASES + "num_workers: 1", "limit of 1,000,000 values"),
        ("deep.yaml", "num_workers: " + "[" * 101 + "]" * 101, "limit of 100 levels"),
        ("deeper.yaml", "num_workers:\n" + "- " * 200_000, "limit of 100 levels"),
        ("deep.json", '{"num_workers": ' + "[" * 200_000, "limit of 100 levels"),
        ("deep.toml", "num_workers = " + "[" * 200_000, "not valid TOML"),
        ("arrays.toml", "num_workers = " + "[" * 100 + "]" * 100, "limit of 100 levels"),
        ("inline.toml", "num_workers = {" + "a." * 400_000 + "a = 1}", "limit of 100 levels"),
        ("quoted.toml", '"a b".' * 150_000 + "num_workers = 1", "limit of 100 levels"),
        ("tab.yaml", "num_workers: 1\n\tx: [", "not valid YAML"),
        ("cut.json", '{"num_workers": 1', "never closed"),
    ],
    ids=lambda value: value[:16],
)
def test_a_config_past_a_limit_or_broken_is_set_aside(write, name, text, cause):
    project = open_project(write({name: text, "good.yaml": "num_workers: 7"}))
    assert [found.count for found in project.worker_settings] == [7]
    assert cause in project.configs.problems[project.root / name].cause

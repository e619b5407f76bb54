"""MP104, MP301, MP302, MP401, MP502 and MP503."""

import copy
import pickle
import sys
import types

import pytest
from fix_support import clean, fix_marked, run_script, unmarked


def place_of(source, code):
    """The range of `code`, as the `value` hint gives it."""
    before = unmarked(clean(source)).partition(code)[0]
    row, column = before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1
    return [row, column, row, column + len(code)]


def load(source, monkeypatch):
    module = types.ModuleType("fixed_module")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(source, module.__dict__)
    return module


READER = """
    import multiprocessing

    class Lines:
        def __init__(self, folder, name):
            self.name = name
            self.file = «open(
                folder + "/" + name, "rb"
            )»
            self.count = len(self.file.readlines())

        def first(self):
            self.file.seek(0)
            return self.file.readline()

    def show(lines):
        print(lines.first(), lines.count)

    if __name__ == "__main__":
        lines = Lines(".", "data.txt")
        position = lines.file.tell()
        child = multiprocessing.Process(target=show, args=(lines,))
        child.start()
        child.join()
        print(lines.file.tell() == position, lines.file.read())
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_process_opens_its_own_handle(tmp_path, method):
    outcome = fix_marked(tmp_path, "MP503", READER, files={"data.txt": "a\n" * 9000}, kind="handle")
    assert outcome.grade == "unsafe"
    assert run_script(tmp_path, outcome.after, method) == "b'a\\n' 9000\nTrue b''\n"


def test_parts_of_a_handle_and_an_existing_getstate(tmp_path, monkeypatch):
    source = """
        class File(dict):
            def __init__(self, path, mode):
                super().__init__(x=[path])
            def __reduce__(self):
                raise TypeError

        class Table:
            def __getstate__(self):
                state = dict(self.__dict__)
                return state
            def __init__(self, path, key):
                archive = «File(path, "r")»
                self.size = len(archive[key])
                self.rows = archive[key]"""
    module = load(fix_marked(tmp_path, "MP104", source, kind="handle").after, monkeypatch)
    table = pickle.loads(pickle.dumps(module.Table("p", "x")))
    assert (table.rows, table.size) == (["p"], 1)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('self.f = «open(p, "w")»', "could lose data"),
        ('self.f = «sqlite3.connect(":memory:")»', "in memory"),
        ("self.f = «open(p)»\n        self.header = self.f.readline()", "would start over"),
        ("self.f = «open(p)»\n        self.rows = csv.reader(self.f)", "keeps hold"),
        ("self.f = «open(p)»\n    def close(self):\n        self.f = None", "more than one place"),
        ("with «open(p)» as self.f: ...", "plain assignment"),
    ],
)
def test_handle_that_cannot_be_reopened(tmp_path, body, reason):
    source = f"class D:\n    def __init__(self, p):\n        {body}\n"
    assert reason in fix_marked(tmp_path, "MP104", source, kind="handle").reason


@pytest.mark.parametrize(
    ("rest", "grade"),
    [
        ("print(table)  # train & test", "safe"),
        ("get('https://example.org/?a=1&b=2')", "safe"),
        ("print(names)", "unsafe"),
        ("def missing(known): return known - {'a', 'b'}", "safe"),
        ("table['new'] = 1", "unsafe"),
        ("table |= more", "unsafe"),
        ("fill(table)", "unsafe"),
    ],
)
def test_dict_view(tmp_path, rest, grade):
    source = f"def f(table):\n    names = «table.keys()»\n    {rest}\n"
    outcome = fix_marked(tmp_path, "MP104", source, kind="dict view")
    assert (outcome.grade, outcome.after) == (grade, unmarked(source).replace("table.keys()", "list(table.keys())"))


def test_dict_view_at_module_level_sees_later_statements(tmp_path):
    assert fix_marked(tmp_path, "MP104", "names = «table.keys()»\nfill(table)\n", kind="dict view").grade == "unsafe"


def test_detach(tmp_path):
    source = "«self.x» = a @ b\n"
    outcome = fix_marked(tmp_path, "MP301", source, backward=False, is_tensor=True, value=place_of(source, "a @ b"))
    assert (outcome.grade, outcome.after) == ("safe", "self.x = (a @ b).detach()\n")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return loss, loss.item()", "return loss.detach(), loss.item()"),
        ("queue.put({'mean': loss / 2})", "queue.put({'mean': (loss / 2).detach()})"),
    ],
)
def test_tensor_is_detached_where_it_is_sent_not_where_it_is_made(tmp_path, before, after):
    source = "def work(x):\n    loss = «net(x)».sum()\n    loss.backward()\n    "
    outcome = fix_marked(tmp_path, "MP301", source + before, backward=False, is_tensor=True, value=[2, 12, 2, 18])
    assert (outcome.grade, outcome.after) == ("safe", unmarked(source) + after)


def test_result_that_other_callers_train_on_is_not_detached(tmp_path):
    source = "def score(x):\n    return «net(x)»\nscore(1).backward()\n"
    outcome = fix_marked(tmp_path, "MP301", source, backward=False, is_tensor=True, value=[2, 12, 2, 18])
    assert "other callers of `score`" in outcome.reason


def test_attribute_that_forward_reads_keeps_its_graph(tmp_path):
    source = "class Net:\n    def tie(self):\n        «self.w» = self.v.T\n    def forward(self): self.w\n"
    outcome = fix_marked(tmp_path, "MP301", source, backward=False, is_tensor=True, value=place_of(source, "self.v.T"))
    assert outcome.grade == "unsafe"
    assert "self.w = self.v.T\n" in outcome.after


@pytest.mark.parametrize(("reader", "grade"), [("__getitem__", "safe"), ("total_loss", "declined")])
def test_item_is_detached_if_only_workers_read_its_container(tmp_path, reader, grade):
    source = f"class D:\n    def add(s, t):\n        «s.all.append(+t)»\n    def {reader}(s):\n        return s.all\n"
    outcome = fix_marked(tmp_path, "MP301", source, backward=True, is_tensor=True, value=place_of(source, "+t"))
    assert outcome.grade == grade


def test_forward_keeps_its_graph(tmp_path):
    source = "def forward(self, x):\n    «self.mask» = gate(x)  # kept\n    return x * self.mask\n"
    outcome = fix_marked(tmp_path, "MP301", source, backward=False, is_tensor=True, value=place_of(source, "gate(x)"))
    assert outcome.after == (
        "def forward(self, x):\n    mask = gate(x)  # kept\n    self.mask = mask.detach()\n    return x * mask\n"
    )


def test_output_that_may_be_a_dict_is_not_detached(tmp_path):
    source = "import torch\n«self.x» = model(a)\n"
    outcome = fix_marked(tmp_path, "MP301", source, backward=False, value=place_of(source, "model(a)"))
    assert (outcome.grade, outcome.after) == ("safe", "import torch\nwith torch.no_grad():\n    self.x = model(a)\n")


def test_loss_is_never_detached(tmp_path, monkeypatch):
    reference = {"path": "data.py", "class_row": 1, "class_name": "Data", "attribute": "owner", "read_by_worker": False}
    files = {"data.py": "class Data:\n    rows = ()"}
    source = "«self.outputs» = model(a)\n"
    outcome = fix_marked(tmp_path, "MP301", source, files=files, backward=True, back_reference=reference)
    assert (outcome.grade, outcome.fix.path) == ("safe", tmp_path / "data.py")
    assert "in data.py" in outcome.fix.message
    data = load(outcome.after, monkeypatch).Data()
    data.owner, data.rows = "trainer", [1]
    assert vars(copy.copy(data)) == {"owner": None, "rows": [1]}
    assert data.owner == "trainer"

    reference["read_by_worker"] = True
    outcome = fix_marked(tmp_path, "MP301", source, files=files, backward=True, back_reference=reference)
    assert "back-propagate" in outcome.reason


@pytest.mark.parametrize(
    ("base", "rest", "grade", "reason"),
    [
        ("Dataset", "", "safe", ""),
        ("Near", "class Far:\n    def __getstate__(self): ...\nclass Near(Far): ...", "declined", "that of `Far`"),
        ("lib.Store", "", "unsafe", "any `__getstate__` that `Store` has"),
        ("Dataset", "spare = copy.deepcopy(Data())", "unsafe", "gets the changed state too"),
    ],
)
def test_dropped_reference_that_something_else_would_miss(tmp_path, base, rest, grade, reason):
    reference = {"path": "main.py", "class_row": 3, "class_name": "Data", "attribute": "owner", "read_by_worker": False}
    source = "import copy\nfrom torch.utils.data import Dataset\n"
    source += f"class Data({base}):\n    rows = ()\n«self.outputs» = model(a)\n{rest}\n"
    outcome = fix_marked(tmp_path, "MP301", source, backward=True, back_reference=reference)
    assert outcome.grade == grade
    assert reason in (outcome.fix.message if outcome.fix else outcome.reason)


def test_only_the_pickled_copy_is_detached_when_training_needs_the_graph(tmp_path, monkeypatch):
    source = "class Net:\n    def forward(self, x):\n        «self.loss» = x\n"
    outcome = fix_marked(tmp_path, "MP301", source, backward=True, is_tensor=True)
    net = load(outcome.after, monkeypatch).Net()
    net.forward(tensor := types.SimpleNamespace(detach=lambda: "detached"))
    assert (outcome.grade, copy.copy(net).loss, net.loss) == ("unsafe", "detached", tensor)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("⟦DataLoader(d, num_workers=2)⟧", 'DataLoader(d, num_workers=2, multiprocessing_context="spawn")'),
        (
            "⟦DataLoader(\n    d,\n    num_workers=n,  # n\n)⟧",
            'DataLoader(\n    d,\n    num_workers=n,  # n\n    multiprocessing_context="spawn" if n > 0 else None,\n)',
        ),
        ("⟦ProcessPoolExecutor()⟧", 'ProcessPoolExecutor(mp_context=mp.get_context("spawn"))'),
        ("⟦mp.get_context('fork').Pool()⟧", "mp.get_context('spawn').Pool()"),
        (
            "def f():\n    with mp.Pool() as p:\n        ⟦p.map(g, x)⟧",
            'def f():\n    with mp.get_context("spawn").Pool() as p:\n        p.map(g, x)',
        ),
    ],
)
def test_spawn_context(tmp_path, before, after):
    outcome = fix_marked(tmp_path, "MP302", f"import multiprocessing as mp\n«x.cuda()»\n{before}\n")
    assert (outcome.grade, outcome.after) == ("unsafe", f"import multiprocessing as mp\nx.cuda()\n{after}\n")


def test_context_from_a_helper_is_not_given_an_argument(tmp_path):
    assert "chosen elsewhere" in fix_marked(tmp_path, "MP302", "«x.cuda()»\n⟦context().Pool()⟧\n").reason


def options_on(platform, source, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        exec(source, namespace := {"DataLoader": dict})
    return namespace["loader"]


OPTIONS = "persistent_workers=True, prefetch_factor=4, timeout=9, multiprocessing_context='spawn'"


@pytest.mark.parametrize(
    ("source", "hints"),
    [
        (f"loader = DataLoader(num_workers=«2», {OPTIONS})\n", {"direct": True, "loaders": [["main.py", 1, 10, None]]}),
        (f"N = «2»\nloader = DataLoader(num_workers=N, {OPTIONS})\n", {"loaders": [["main.py", 2, 10, None]]}),
        (
            f"kw = dict(num_workers=«2», {OPTIONS})\nloader = DataLoader(**kw)\n",
            {"loaders": [["main.py", 2, 10, None]]},
        ),
    ],
)
def test_windows_gets_no_workers_and_none_of_their_options(tmp_path, monkeypatch, source, hints):
    outcome = fix_marked(tmp_path, "MP401", source, **hints)
    assert outcome.grade == "safe", outcome.reason
    assert options_on("linux", outcome.after, monkeypatch) == options_on("linux", outcome.before, monkeypatch)
    assert not any(options_on("win32", outcome.after, monkeypatch).values())


@pytest.mark.parametrize(
    ("extra", "hints"),
    [(", worker_init_fn=f", {}), ("", {"reads_worker_info": True}), ("", {"count_read_elsewhere": True})],
)
def test_zero_workers_is_unsafe_where_it_shows(tmp_path, extra, hints):
    outcome = fix_marked(tmp_path, "MP401", f"DataLoader(d, num_workers=«2»{extra})\n", direct=True, **hints)
    assert outcome.grade == "unsafe"


def test_option_in_another_file_declines(tmp_path):
    files = {"other.py": "DataLoader(d, num_workers=N, persistent_workers=True)\n"}
    for name, source in (("main.py", "N = «2»\n"), ("c.yaml", "num_workers: «2»\n")):
        outcome = fix_marked(tmp_path, "MP401", source, name=name, files=files, loaders=[["other.py", 1, 1, None]])
        assert "other.py" in outcome.reason
        assert "`persistent_workers`" in outcome.reason


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "c.yaml",
            "a:\n  num_workers: «4»  # each\n  persistent_workers: True\nb:\n  prefetch_factor: 2\n",
            "a:\n  num_workers: 0  # each\n  persistent_workers: False\nb:\n  prefetch_factor: 2\n",
        ),
        ("c.json", '{"prefetch_factor": 2, "num_workers": «4»}', '{"prefetch_factor": null, "num_workers": 0}'),
        ("c.toml", "num_workers = «1_0» # c\n", "num_workers = 0 # c\n"),
    ],
)
def test_config(tmp_path, name, before, after):
    outcome = fix_marked(tmp_path, "MP401", before, name=name)
    assert (outcome.grade, outcome.after) == ("unsafe", after)


def test_tokenizers_variable(tmp_path):
    script = 'import sys\n\nimport lib\n\n\ndef f():\n    «tok(x)»\n\n\nif __name__ == "__main__":\n    f()\n'
    outcome = fix_marked(tmp_path, "MP502", script)
    assert outcome.grade == "safe"
    assert outcome.after.startswith(
        'import os\nimport sys\n\nimport lib\n\nos.environ["TOKENIZERS_PARALLELISM"] = "false"\n\n\ndef f'
    )
    outcome = fix_marked(
        tmp_path, "MP502", "os.environ['TOKENIZERS_PARALLELISM'] = 'true'\n«t(x)»\n", setting=["main.py", 1]
    )
    assert (outcome.grade, outcome.after) == ("unsafe", "os.environ['TOKENIZERS_PARALLELISM'] = 'false'\nt(x)\n")

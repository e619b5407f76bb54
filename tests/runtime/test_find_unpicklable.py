import argparse
import collections
import dataclasses
import functools
import itertools
import logging
import multiprocessing
import os
import pickle
import queue
import socket
import sqlite3
import sys
import threading
import tracemalloc
import types
import weakref
from multiprocessing.reduction import ForkingPickler

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mplint import Culprit, find_unpicklable
from mplint.runtime.probe import Probe
from mplint.runtime.walk import walk

LOCK = threading.Lock()
Pair = collections.namedtuple("Pair", "left right")
Renamed = collections.namedtuple("Original", "field")
module_lambda = (lambda: 0,)[0]


class Holder:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def method(self):
        return 0

    def __private(self):
        return 0

    def private_method(self):
        return self.__private


class Slotted:
    __slots__ = ("first", "never_set")

    def __init__(self, first):
        self.first = first


@dataclasses.dataclass(slots=True, frozen=True)
class Frozen:
    field: object


class DropsLock(Holder):
    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "lock"}


class InventsState:
    def __getstate__(self):
        return {"made": [threading.Lock()]}


class Reduces(Holder):
    def __reduce__(self):
        return Holder, (), {"renamed": self.kept}


class ReducesToLock:
    def __reduce__(self):
        return list, (threading.Lock(),)


class Refuses:
    def __getstate__(self):
        raise ValueError("close me first")


class Endless:
    def __reduce__(self):
        return list, (Endless(),)


class Forwards:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


class LazyProxy:
    @property
    def __class__(self):
        raise RuntimeError("not loaded")


class NeedsTwo(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


class PassesBoth(Exception):
    def __init__(self, first, second):
        super().__init__(first, second)


class Scores(Holder):
    def __init__(self, trainer):
        self.trainer = trainer

    def constant(self):
        return self.method()

    def indirect(self):
        return self.epoch

    def reflective(self, name):
        return getattr(self, name)

    @property
    def epoch(self):
        return self.trainer.epoch


class Rows(list):
    pass


def make_nested():
    def nested():
        return 0

    return nested


def make_local_instance():
    class Local:
        pass

    return Local()


def without_wraps(function):
    def wrapper():
        return function()

    return wrapper


@without_wraps
def decorated():
    return 0


@functools.lru_cache
def cached():
    return 0


def numbers():
    yield 1


def found(value, **options):
    return [(culprit.path, culprit.code) for culprit in find_unpicklable(value, "x", **options)]


def round_trips(value):
    try:
        pickle.loads(pickle.dumps(value))
    except Exception:
        return False
    return True


FAULTY = {
    "nested function": (lambda: Holder(f=make_nested()), "x.f", "MP101"),
    "lambda": (lambda: [0, module_lambda], "x[1]", "MP102"),
    "local class": (lambda: {"k": make_local_instance()}, "x['k'].__class__", "MP103"),
    "decorator without wraps": (lambda: decorated, "x", "MP106"),
    "renamed class": (lambda: Renamed, "x", "MP106"),
    "cache under another name": (lambda: Holder(f=functools.lru_cache(numbers)), "x.f", "MP106"),
    "private method": (lambda: Holder(f=Holder().private_method()), "x.f", "MP106"),
    "exception": (lambda: [NeedsTwo(1, 2)], "x[0]", "MP107"),
    "bound method": (lambda: Holder(lock=LOCK).method, "x.__self__.lock", "MP104"),
    "partial": (lambda: functools.partial(print, sep=LOCK), "x.keywords['sep']", "MP104"),
    "default factory": (lambda: collections.defaultdict(module_lambda), "x.default_factory", "MP102"),
    "slots": (lambda: Slotted(LOCK), "x.first", "MP104"),
    "dataclass with slots": (lambda: Frozen(LOCK), "x.field", "MP104"),
    "named tuple": (lambda: Pair(1, LOCK), "x.right", "MP104"),
    "deque": (lambda: collections.deque([1, LOCK]), "x[1]", "MP104"),
    "ordered dict": (lambda: collections.OrderedDict(a=LOCK), "x['a']", "MP104"),
    "second list subclass": (lambda: [Rows([1]), Rows([LOCK])], "x[1][0]", "MP104"),
    "second plain instance": (lambda: [Holder(a=1), Holder(a=LOCK)], "x[1].a", "MP104"),
    "key": (lambda: {LOCK: 1}, "x.<key>", "MP104"),
    "set": (lambda: {LOCK}, "x.<member>", "MP104"),
    "state that keeps it": (lambda: DropsLock(lock=threading.Lock(), other=LOCK), "x.other", "MP104"),
    "invented state": (InventsState, "x.made[0]", "MP104"),
    "reduce": (lambda: Reduces(kept=LOCK, dropped=numbers()), "x.kept", "MP104"),
    "invented arguments": (ReducesToLock, "x.<pickled state>", "MP104"),
    "refusing getstate": (lambda: [Refuses()], "x[0]", "MP104"),
    "generator": (lambda: Holder(rows=numbers()), "x.rows", "MP104"),
    "view": (lambda: Holder(names={}.keys()), "x.names", "MP104"),
    "module": (lambda: Holder(library=os), "x.library", "MP104"),
    "weak reference": (lambda: Holder(parent=weakref.ref(Holder)), "x.parent", "MP104"),
    "queue, named whole": (lambda: Holder(q=queue.Queue()), "x.q", "MP104"),
    "thread, named whole": (lambda: Holder(t=threading.Thread()), "x.t", "MP104"),
    "handler, named whole": (lambda: Holder(h=logging.StreamHandler()), "x.h", "MP104"),
    "environment, named whole": (lambda: Holder(env=os.environ), "x.env", "MP104"),
    "namespace": (lambda: argparse.Namespace(lock=LOCK), "x.lock", "MP104"),
    "forwarding getattr": (lambda: [Forwards([])], "x[0]", None),
    "raises when looked at": (lambda: [LazyProxy()], "x", None),
    "endless reduce": (Endless, "x", None),
}


@pytest.mark.parametrize(("make", "path", "code"), FAULTY.values(), ids=FAULTY)
def test_names_the_one_culprit(make, path, code, monkeypatch):
    # Once another test has imported `multiprocessing.managers`, views are sent as lists.
    monkeypatch.delitem(ForkingPickler._extra_reducers, type({}.keys()), raising=False)
    assert found(make()) == [(path, code)]
    assert not round_trips(make())


@pytest.mark.parametrize(
    "value",
    [
        None,
        Holder(a=[1, {"b": (2.0, b"")}]).method,
        DropsLock(lock=LOCK),
        Reduces(kept=1, dropped=LOCK),
        Slotted(Pair(1, 2)),
        PassesBoth(1, 2),
        OSError(2, "missing", "name"),
        functools.partial(max, 1),
        cached,
        numbers,
        type(None),
        logging.getLogger("by.name"),
        map(abs, [1]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_accepts_what_pickle_accepts(value):
    assert found(value) == []
    assert round_trips(value)


def test_lists_every_culprit_once_by_its_shortest_path():
    inner = Holder(lock=LOCK, rows=numbers())
    outer = Holder(inner=inner, lock=LOCK, f=module_lambda)
    inner.outer = outer
    assert found(outer) == [("x.lock", "MP104"), ("x.f", "MP102"), ("x.inner.rows", "MP104")]


def test_says_where_the_culprit_or_its_holder_is_defined():
    function, lock = find_unpicklable(Holder(f=make_nested(), lock=LOCK), "dataset")
    assert isinstance(function, Culprit)
    assert str(function) == "dataset.f: nested function `make_nested.<locals>.nested` (MP101)"
    assert function.defined_at.endswith(f"test_find_unpicklable.py:{make_nested.__code__.co_firstlineno + 1}")
    assert lock.defined_at is None
    assert lock.held_by.startswith("Holder (")
    assert lock.held_by.endswith(f".py:{Holder.__init__.__code__.co_firstlineno - 1})")


def test_a_weak_proxy_is_no_culprit_but_what_is_behind_it_may_be():
    sound, faulty = Holder(), Holder(lock=LOCK)
    assert found(Holder(a=weakref.proxy(sound), b=weakref.proxy(faulty))) == [("x.b.lock", "MP104")]


def test_a_lock_inside_a_resource_is_also_named_where_it_is_held_directly():
    value = Holder(condition=threading.Condition(LOCK), deeper=[[[[LOCK]]]])
    assert found(value) == [("x.condition", "MP104"), ("x.deeper[0][0][0][0]", "MP104")]


def test_names_the_last_step_in_the_users_code():
    (culprit,) = find_unpicklable(Holder(scores=Scores(argparse.Namespace(lock=LOCK))))
    assert culprit.last_step.startswith("`Scores.trainer`, set at ")
    assert culprit.last_step.endswith(f".py:{Scores.__init__.__code__.co_firstlineno + 1}  self.trainer = trainer")


@pytest.mark.parametrize(("method", "is_needless"), [("constant", True), ("indirect", False), ("reflective", False)])
def test_says_when_a_bound_method_has_no_use_for_what_it_takes_along(method, is_needless):
    (culprit,) = find_unpicklable(getattr(Scores(Holder(lock=LOCK)), method))
    assert ("the whole `Holder` in `self.trainer`" in str(culprit.send_less)) == is_needless


def test_says_when_a_dataset_has_no_use_for_what_it_takes_along():
    data = pytest.importorskip("torch.utils.data")
    dataset = data.TensorDataset.__new__(data.TensorDataset)
    dataset.tensors = Holder(lock=LOCK)
    dataset.trainer = Holder(lock=threading.Lock())
    used, needless = sorted(find_unpicklable(dataset), key=str)
    assert used.send_less is None
    assert needless.send_less.startswith("`TensorDataset.trainer` takes the whole `Holder` along")


def test_a_function_that_is_bound_to_one_instance():
    holder = Holder()
    assert found(types.MethodType(make_nested(), holder)) == [("x", "MP101")]
    assert found(types.MethodType(numbers, holder)) == [("x", "MP106")]


def test_quotes_the_error_of_a_class_that_refuses():
    assert "ValueError: close me first" in find_unpicklable(Refuses())[0].problem


@pytest.mark.parametrize("make", [multiprocessing.Lock, multiprocessing.Queue, multiprocessing.Event])
def test_shared_primitives_cross_only_as_a_process_starts(make):
    value = Holder(shared=make())
    assert found(value) == []
    assert found(value, as_task=True) == [("x.shared", "MP104")]
    assert multiprocessing.context.get_spawning_popen() is None


def test_sockets_and_pipes_cross_without_being_duplicated():
    left, right = multiprocessing.Pipe()
    with left, right, socket.socket() as unbound:
        threads = threading.active_count()
        assert found([left, unbound], as_task=True) == []
        assert threading.active_count() == threads


def test_a_long_chain_needs_no_recursion():
    def chain(end):
        return functools.reduce(lambda inner, _: Holder(next=inner), range(15_000), end)

    assert found(chain(LOCK)) == [("x" + ".next" * 15_000, "MP104")]
    assert [culprit.problem for culprit in find_unpicklable(chain(None))] == ["nested too deeply for pickle"]


def test_finds_one_culprit_among_many_objects_that_point_back():
    dataset = Holder()
    dataset.rows = [Holder(owner=dataset, tokens=[number]) for number in range(50_000)]
    dataset.rows[43_210].tokens.append(LOCK)
    assert found(dataset) == [("x.rows[43210].tokens[1]", "MP104")]


def test_arrays_are_not_copied_but_objects_in_them_are_seen():
    numpy = pytest.importorskip("numpy")
    huge = numpy.broadcast_to(numpy.zeros(1), (10**8,))
    tracemalloc.start()
    try:
        assert found(Holder(data=huge)) == []
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()
    assert found(numpy.array([1, LOCK], dtype=object)) == [("x.flat[1]", "MP104")]


def test_only_non_leaf_tensors_are_culprits_and_none_is_moved():
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential(collections.OrderedDict(head=torch.nn.Linear(1, 1)))
    loss = model(torch.ones(1))
    assert found(Holder(model=model, loss=loss.detach())) == []
    assert not model.head.weight.is_shared()
    model.head.outputs = {"loss": loss}
    assert list(map(str, find_unpicklable(model, "model"))) == [
        "model.head.outputs['loss']: non-leaf tensor that requires grad (MP301)"
    ]


def test_a_torch_generator_crosses_only_in_a_task():
    torch = pytest.importorskip("torch")
    assert found(Holder(rng=torch.Generator())) == ([("x.rng", "MP104")] if sys.platform == "linux" else [])
    assert found(Holder(rng=torch.Generator()), as_task=True) == []


@pytest.mark.parametrize(("serializer", "package"), [("dill", "multiprocess"), ("cloudpickle", "joblib")])
def test_other_serializers_take_functions_but_not_what_they_capture(serializer, package):
    pytest.importorskip(package)
    connection, rows = sqlite3.connect(":memory:"), numbers()

    def query():
        return connection, rows, make_local_instance()

    probe = Probe(serializer, at_start=False)
    assert walk([("f", [make_nested(), module_lambda, make_local_instance()])], probe) == []
    assert {culprit.path for culprit in walk([("f", query)], probe)} == {"f.<captured connection>", "f.<captured rows>"}
    connection.close()


GRAPHS = st.recursive(
    st.integers() | st.text(max_size=2) | st.builds(threading.Lock) | st.builds(make_nested),
    lambda parts: st.one_of(
        st.lists(parts, max_size=3),
        st.dictionaries(st.text(max_size=2), parts, max_size=3),
        st.builds(Pair, parts, parts),
        st.builds(Slotted, parts),
        st.builds(Holder, a=parts, b=parts),
        st.builds(DropsLock, lock=parts, other=parts),
    ),
    max_leaves=12,
)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(GRAPHS)
def test_agrees_with_pickle_and_every_path_leads_to_a_culprit(x):
    culprits = find_unpicklable(x, "x")
    assert round_trips(x) == (not culprits)
    reached = [eval(culprit.path, {"x": x}) for culprit in culprits]
    assert all(callable(value) or type(value) is type(LOCK) for value in reached)
    assert all(first is not second for first, second in itertools.combinations(reached, 2))

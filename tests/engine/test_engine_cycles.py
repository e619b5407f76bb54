"""Every modelled object, made from itself and used everywhere, leaves the analysis finite."""

import re

import pytest

from mplint.base.catalogue import rules
from mplint.driver.analysis import analyse
from mplint.models.registry import Registry

NAMES = [re.sub(r"\[(.)[^]]*\]|[*?]", r"\1", model.names[0]) for model in Registry().objects]
NAMES = [name.replace(" ", "_") for name in NAMES]  # what a method gives has a title for a name
PROGRAM = """
import multiprocessing, torch, {package}
class Holder(torch.utils.data.Dataset):
    def __init__(self):
        self.it = {name}("cuda")
    def renew(self):
        for _ in range(2):
            self.it = {name}(self.it, self.it)
            {methods}
    def __getitem__(self, index):
        with self.it:
            return torch.zeros(1).to(self.it), self.it(index), self.it[index], self.it.read(), self.it.random()
    def run(self):
        self.renew()
        it = self.it
        torch.cuda.init()
        list(torch.utils.data.DataLoader(self, num_workers=2, multiprocessing_context=it, worker_init_fn=it))
        list(torch.utils.data.DataLoader(it, num_workers=it))
        multiprocessing.Pool(it).map(it, it)
def canary():
    multiprocessing.Pool().map(lambda n: n, [1])
"""


@pytest.mark.parametrize("name", NAMES)
def test_object_made_from_itself(name, make_project):

    model = Registry().object(name)
    methods = [
        f"self.it = self.it.{method}(self.it)" for method in (model.gives if model else ()) if method.isidentifier()
    ]
    source = PROGRAM.format(package=name.partition(".")[0], name=name, methods="; ".join(methods[:4]) or "pass")
    findings = analyse(make_project(source), list(rules()))
    assert (findings[-1].code, findings[-1].span.start.row) == ("MP102", source.count("\n"))

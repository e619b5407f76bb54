"""The reports that started the project, as users of the libraries had them. Needs a package index."""

import subprocess
import sys

import pytest

from mplint.models import registry, tables

pytestmark = pytest.mark.slow

TRAINER = """\
from modelscope.trainers.trainer import EpochBasedTrainer

class Tagger(EpochBasedTrainer):
    def run(self):
        self.train()
"""
SCRIPT = """\
from simpletransformers.t5 import T5Model

model = T5Model("mt5", "google/mt5-base")
model.train_model(rows)
"""
CELLS = ("import datasets, wandb", "wandb.init()", "datasets.load_dataset('a', split='b').map(print, num_proc=4)")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        prefix,
        "install",
        "--no-deps",
        "--no-compile",
        "--only-binary=:all:",
    ]
    subprocess.run([*pip, "modelscope==1.0.4", "simpletransformers==0.61.4", "wandb==0.10.12"], check=True)
    return prefix


@pytest.fixture(params=["with models", "from source alone"])
def check(request, monkeypatch, environment, found):
    def without_the_two(document):
        return {
            key: [row for row in rows if "wandb" not in str(row) and "simpletransformers" not in str(row)]
            if isinstance(rows, list)
            else rows
            for key, rows in document.items()
        }

    if request.param == "from source alone":
        documents = [*map(without_the_two, tables.documents())]
        for module in (tables, registry):
            monkeypatch.setattr(module, "documents", lambda: documents)
    return lambda: found("--no-cache", "--python", environment)


def test_a_trainer_built_on_modelscope(write, found, environment):
    write({"tagger.py": TRAINER})
    assert found("--python", environment) == ["tagger.py:3:7 MP301"]


def test_such_a_trainer_from_a_registry(write, found, environment):
    train = "from modelscope.trainers import build_trainer\n\ndef main(name):\n    build_trainer(name).train()\n"
    write(
        {
            "tagger.py": TRAINER.replace("run", "train").replace("self.train", "super().train"),
            "train.py": f"import tagger\n{train}",
        }
    )
    assert found("--python", environment) == ["tagger.py:3:7 MP301"]


def test_a_script_that_uses_simpletransformers(write, check):
    write({"train.py": SCRIPT})
    assert check() == ["train.py:4:1 MP201", "train.py:4:1 MP303"]


def test_a_notebook_that_uses_wandb(write, notebook, check):
    write({"n.ipynb": notebook(*CELLS)})
    assert check() == ["n.ipynb:1:1 MP501"]

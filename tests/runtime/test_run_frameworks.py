"""`mplint run` through the real launchers and frameworks."""

import pytest
from run_support import diagnosis, posix_only

pytest.importorskip("torch")

RANKS = """
import os
from torch.utils.data import DataLoader, Dataset
class Lines(Dataset):
    def __init__(self):
        self.log = open(f"log{os.environ.get('RANK')}.txt", "w")
    def __len__(self):
        return 2
if __name__ == "__main__":
    list(DataLoader(Lines(), num_workers=1))
"""


@posix_only
def test_the_ranks_of_torchrun_get_one_diagnosis_after_all_else(run):
    # Each rank waits until both have failed, or torchrun would end the slower one first.
    program = RANKS.replace(
        "    list(", "    dist.init_process_group('gloo')\n    atexit.register(dist.barrier)\n    list("
    )
    options = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node", "2"]
    done = run("import atexit, torch.distributed as dist" + program, "torchrun", *options, "main.py")
    before, _, text = done.stderr.partition("mplint run:")
    assert before.count("cannot pickle") == 2
    assert "ChildFailedError" in before
    assert text.count("dataset.log: file object for") == 1
    assert text.splitlines()[-1].startswith("  Python's error: TypeError: cannot pickle")
    assert done.returncode == 1


@pytest.mark.slow
def test_accelerate_launch(run):
    pytest.importorskip("accelerate")
    done = run(RANKS, "accelerate", "launch", "--cpu", "--num_processes=1", "main.py")
    assert "dataset.log: file object for" in diagnosis(done)
    assert diagnosis(done).splitlines()[-1].startswith("  Python's error:")


def test_lightning_names_the_users_attribute_and_what_need_not_be_sent(run):
    pytest.importorskip("lightning")
    program = """
        import lightning, torch
        class Rows(lightning.LightningDataModule):
            def pad(self, rows):
                return torch.tensor(rows)
            def train_dataloader(self):
                return torch.utils.data.DataLoader([1.0], num_workers=self.trainer.current_epoch, collate_fn=self.pad)
        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.ones(1))
                self.history = {"loss": []}
            def training_step(self, batch, index):
                self.history["loss"].append(loss := (self.weight * batch).sum())
                return loss
            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)
        if __name__ == "__main__":
            options = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
            trainer = lightning.Trainer(accelerator="cpu", max_epochs=2, reload_dataloaders_every_n_epochs=1, **options)
            trainer.fit(Model(), Rows())
    """
    _, culprit, _, last_step, _, send_less, *_ = diagnosis(run(program, "python", "main.py")).splitlines()
    assert culprit.startswith("  collate_fn.__self__.trainer.")
    assert culprit.endswith(".history['loss'][0]: non-leaf tensor that requires grad (MP301)")
    assert last_step.startswith("    last step in your code: `Model.history`, set at main.py:11")
    assert send_less.startswith("  send less: the bound method `Rows.pad` takes all of `self` along")
    assert "the whole `Trainer` in `self.trainer`" in send_less

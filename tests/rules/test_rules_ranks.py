"""MP601 to MP603: training on several ranks."""

import pytest
from rule_twins import twins

DIST = "import torch.distributed as dist\n"
SAMPLER = {
    "data.py": """
        from torch.utils.data.distributed import DistributedSampler
        def build(rows):
            sampler = DistributedSampler(rows)
            return DataLoader(rows, sampler=sampler)
    """,
    "engine.py": """
        def run_pass(model, loader):
            for step, batch in enumerate(loader):
                model(batch).backward()
        def score(model, loader):
            for batch in loader:
                print(model(batch))
    """,
    "main.py": """
        from data import build
        from engine import run_pass, score
        def main(model, rows):
            loader = build(rows)
            for epoch in range(10):  # expect: MP601
                run_pass(model, loader)
    """,
}
TELL = "run_pass(model, loader)\n"
REDUCE = {
    "comm.py": """
        import torch.distributed as dist
        def get_rank():
            if not dist.is_initialized():
                return 0
            return dist.get_rank()
        def leads():
            return get_rank() == 0
        def mean(value, everywhere=True):
            if everywhere:
                dist.all_reduce(value)
            return value
    """,
    "main.py": """
        import comm
        def report(loss):
            print(comm.mean(loss))
        def train(loss, step, args):
            if comm.leads():
                report(loss)  # expect: MP602
    """,
}
LIGHTNING = """
    import pytorch_lightning as pl
    class Model(pl.LightningModule):
        def on_train_epoch_end(self):
            if self.trainer.is_global_zero:
                self.log("loss", 1.0, sync_dist=True)  # expect: MP602
"""
ACCELERATE = """
    from accelerate import Accelerator
    def main(model, loader):
        accelerator = Accelerator()
        if accelerator.is_main_process:
            accelerator.wait_for_everyone()  # expect: MP602
"""
STEP = """
    from torch.nn.parallel import DistributedDataParallel as DDP
    class Net(nn.Module):
        def forward(self, x):
            return x
        def loss(self, x):
            return x.sum()
    def step(model, batch):
        out = model.module(batch)  # expect: MP603
        return out.sum()
    def main(batches, args):
        net = Net()
        wrapped = DDP(net.cuda())
        for batch in batches:
            loss = step(wrapped, batch)
            loss.backward()
"""

CASES = [
    *twins(
        "sampler across files",
        SAMPLER,
        loud={
            "in a batch sampler": (
                "sampler=sampler",
                "batch_sampler=torch.utils.data.BatchSampler(sampler, 4, False)",
            ),
            "only when distributed": ("= DistributedSampler(rows)", "= DistributedSampler(rows) if rows else None"),
            "through a progress bar": (
                "enumerate(loader)",
                "enumerate(tqdm(loader))",
                "def score",
                "from tqdm import tqdm\ndef score",
            ),
            "shuffled by the config": ("DistributedSampler(rows)", "DistributedSampler(rows, shuffle=rows.shuffle)"),
            "a model that a config names": (
                *("model(batch).backward()", "model.learn(batch)"),
                {"nets.py": "class Net:\n    def learn(self, batch):\n        batch.backward()\n"},
            ),
            "another script tells its own": {"other.py": "def main(sampler):\n    sampler.set_epoch(1)\n"},
            "backward in a helper": (
                "model(batch).backward()",
                "learn(model(batch))\ndef learn(loss):\n    loss.backward()",
            ),
        },
        quiet={
            "told through the loader": (TELL, TELL + "        loader.sampler.set_epoch(epoch + 1)\n"),
            "told in the pass": ("    for step,", "    loader.sampler.set_epoch(model.epoch)\n    for step,"),
            "no shuffle": ("DistributedSampler(rows)", "DistributedSampler(rows, shuffle=False)"),
            "validation": (TELL, "score(model, loader)\n"),
            "gradients as a score": ("model(batch).backward()", "model(batch).backward()\n        print(batch.grad)"),
            "one pass": ("for epoch in range(10):", "if rows:"),
            "made each round": (TELL, "run_pass(model, build(rows[epoch]))\n"),
            "accelerate tells it": (
                "= build(rows)",
                "= Accelerator().prepare(build(rows))",
                "def main",
                "from accelerate import Accelerator\ndef main",
            ),
        },
    ),
    *twins(
        "sampler behind an endless generator",
        """
        from torch.utils.data import DistributedSampler
        def endless(loader):
            while True:  # expect: MP601
                for batch in loader:
                    yield batch
        def main(model, rows):
            batches = endless(DataLoader(rows, sampler=DistributedSampler(rows)))
            for step in range(1000):
                model(next(batches)).backward()
        """,
        quiet={
            "told": ("        for batch in", "        loader.sampler.set_epoch(random.random())\n        for batch in")
        },
    ),
    *twins(
        "collective in a helper",
        REDUCE,
        loud={
            "now and then": ("comm.leads()", "step % 10 == 0 and comm.get_rank() == 0"),
            "from the environment": ("comm.leads()", "int(os.environ.get('RANK', 0)) == 0"),
            "the launcher's option": ("comm.leads()", "args.local_rank in [-1, 0]"),
            "early return": ("if comm.leads():\n        report", "if comm.get_rank():\n        return\n    report"),
            "the other ranks": ("comm.leads()", "not comm.leads()"),
            "an object that one rank has": (
                "if comm.leads():",
                "log = open('log') if comm.leads() else None\n    if log is not None:",
            ),
        },
        quiet={
            "every rank": ("comm.leads()", "step % 10 == 0"),
            "turned off": ("comm.mean(loss)", "comm.mean(loss, everywhere=False)"),
            "only in training": (
                *("if everywhere:", "if value.training:"),
                *("    print(comm.mean", "    loss.eval()\n    print(comm.mean"),
            ),
            "a subgroup": ("all_reduce(value)", "all_reduce(value, group=vendor.group())"),
            "a subgroup by position": ("all_reduce(value)", "all_reduce(value, 0, vendor.group())"),
            "the others call it too": ("MP602\n", "MP602\n    else:\n        comm.mean(loss)\n"),
            "a single process": ("comm.leads()", "args.local_rank == -1"),
            "a name is no evidence": ("comm.leads()", "args.rank == 0"),
            "or something else": ("comm.leads()", "comm.leads() or args.everywhere"),
            "an assertion": ("if comm.leads():\n        report", "assert comm.leads()\n    report"),
            "torch's own gather": ("dist.all_reduce(value)", "torch.gather(value, 0, value)"),
        },
    ),
    *twins(
        "rank 0 goes first, on rank 0 alone",
        """
        import contextlib
        import torch.distributed as dist
        @contextlib.contextmanager
        def in_turn(number):
            if number not in [-1, 0]:
                dist.barrier()
            yield
            if number == 0:
                dist.barrier()
        def load(number):
            with in_turn(number):
                print("loading")
        def run(number):
            load(number)
            if number == 0:
                load(number)  # expect: MP602
        if __name__ == "__main__":
            torch.multiprocessing.spawn(run, nprocs=2)
        """,
        quiet={"told that it is alone": ("        load(number)", "        load(-1)")},
    ),
    *twins(
        "the halves of a pair in two methods",
        DIST
        + "class InTurn:\n"
        + "    def __enter__(self):\n        if dist.get_rank() > 0:\n            dist.barrier()  # expect: MP602\n"
        + "    def __exit__(self, *error):\n        if dist.get_rank() == 0:\n            print('done')\n",
        quiet={"both are there": ("print('done')", "dist.barrier()")},
    ),
    *twins(
        "a decorator for rank 0",
        """
        import torch.distributed as dist
        def once(function):
            def wrapper(*arguments):
                if dist.get_rank() == 0:
                    return function(*arguments)
            return wrapper
        @once
        def save(model):
            dist.barrier()  # expect: MP602
        """,
        quiet={"it runs on all": ("dist.get_rank() == 0", "dist.is_initialized()")},
    ),
    *twins(
        "Lightning",
        LIGHTNING,
        loud={
            "a checkpoint": ('self.log("loss", 1.0, sync_dist=True)', 'self.trainer.save_checkpoint("last")'),
            "a gather": (
                'log("loss", 1.0, sync_dist=True)',
                "all_gather(1)",
                "trainer.is_global_zero",
                "global_rank == 0",
            ),
            "in a callback": (
                *("pl.LightningModule", "pl.Callback", "(self)", "(self, t, m)", "self.trainer", "t"),
                *('self.log("loss", 1.0, sync_dist=True)', 't.save_checkpoint("last")'),
            ),
        },
        quiet={
            "not synchronised": (", sync_dist=True", ""),
            "declared": ("sync_dist=True", "sync_dist=True, rank_zero_only=True"),
        },
    ),
    *twins(
        "accelerate",
        ACCELERATE,
        loud={"a gather": ("wait_for_everyone()", "gather(model)")},
        quiet={"saving": ("wait_for_everyone()", "save(model, 'last')")},
    ),
    *twins(
        "DeepSpeed",
        """
        import deepspeed
        def main(model):
            engine, optimizer, _, _ = deepspeed.initialize(model=torch.compile(model))
            if engine.global_rank == 0:
                engine.save_checkpoint("out")  # expect: MP602
        """,
        quiet={"another library's": ("engine.save_checkpoint", "vendor.save_checkpoint")},
    ),
    *twins(
        "the inner module",
        STEP,
        loud={
            "a method": ("model.module(batch)", "model.module.loss(batch)"),
            "its old name": ("model.module(", "model(", "step(wrapped", "step(net"),
            "unwrapped where it is wrapped": (
                *("out = model.module(", "raw = model.module if hasattr(model, 'module') else model\n    out = raw("),
            ),
            "a scaler": ("loss.backward()", "args.scaler.scale(loss).backward()"),
        },
        quiet={
            "the wrapper": ("model.module(", "model("),
            "the wrapper too": ("out.sum()", "out.sum() + model(batch).sum()"),
            "no grad": ("def step", "@torch.no_grad()\ndef step"),
            "a saliency map": ("    for batch in", "    wrapped.eval()\n    for batch in"),
            "detached": ("out.sum()", "out.detach() * batch"),
            "rebound": ("model.module(", "model(", "wrapped = DDP", "net = DDP", "step(wrapped", "step(net"),
            "one process": ("DDP(net.cuda())", "nn.DataParallel(net)"),
            "a teacher": ("        loss.backward()", "        DDP(Net())(loss).backward()"),
            "averaged by hand": (
                "loss.backward()",
                "loss.backward()\n        for p in net.parameters():\n            torch.distributed.all_reduce(p.grad)",
            ),
        },
    ),
    *twins(
        "unwrapped by accelerate",
        """
        from accelerate import Accelerator
        def main(model, loader):
            accelerator = Accelerator()
            model, loader = accelerator.prepare(model, loader)
            for batch in loader:
                loss = accelerator.unwrap_model(model)(batch)  # expect: MP603
                accelerator.backward(loss)
        """,
        quiet={
            "prepared": (
                "accelerator.unwrap_model(model)(batch)",
                "model(batch) + accelerator.unwrap_model(model).penalty()",
            )
        },
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_rule(files, select, assert_findings):
    assert_findings(files, select)

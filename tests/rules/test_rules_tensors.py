"""MP301 to MP303: autograd, CUDA and shared memory."""

import pytest
from rule_twins import twins

CASES = [
    *twins(
        "cached features",
        """
        class Features(Dataset):
            def __init__(self, images):
                encoder = nn.Linear(8, 4)
                self.rows = encoder(images)  # expect: MP301
            def __getitem__(self, i):
                return i
        def probe():
            return list(DataLoader(Features(torch.ones(2, 8)), num_workers=2))
        """,
        loud={
            "eval": ("nn.Linear(8, 4)", "nn.Linear(8, 4).eval()"),
            "cpu": ("encoder(images)", "encoder(images).cpu()"),
            "forward": ("encoder(images)", "encoder.forward(images)"),
            "in a dict": ("encoder(images)", "{'x': encoder(images)}"),
        },
        quiet={
            "no_grad": ("self.rows", "with torch.no_grad(): self.rows"),
            "inference_mode": ("    def __init__", "    @torch.inference_mode()\n    def __init__"),
            "frozen": ("nn.Linear(8, 4)", "nn.Linear(8, 4).requires_grad_(False)"),
            "frozen in a loop": (
                "        self.rows",
                "        for p in encoder.parameters():\n            p.requires_grad = False\n        self.rows",
            ),
            "no weights": ("nn.Linear(8, 4)", "nn.ReLU()"),
            "no workers": ("=2", "=0"),
            **{
                value: ("encoder(images)", value)
                for value in (
                    "encoder(images).detach()",
                    "encoder(images).data",
                    "encoder(images).argmax(1)",
                    "encoder(images).tolist()",
                    "encoder(images) > 0",
                    "encoder",
                    "encoder.weight",
                    "encoder.state_dict()",
                )
            },
        },
    ),
    *twins(
        "back reference",
        {
            "loop.py": """
        class Loop:
            def __init__(self, model: nn.Module, data):
                self.model, self.data = model, data
                data.owner = self
            def fit(self):
                for epoch in range(3):
                    for batch in DataLoader(self.data, num_workers=2):
                        loss = self.model(batch).mean()
                        loss.backward()
                        self.last_loss = loss  # expect: MP301
        """,
            "main.py": """
        from loop import Loop
        class Points(Dataset):
            def __getitem__(self, i):
                return i
        if __name__ == "__main__":
            Loop(nn.Linear(1, 1), Points()).fit()
        """,
        },
        quiet={"item": ("= loss ", "= loss.item() "), "no reference": ("data.owner = self", "pass")},
    ),
    *twins(
        "forward of a plain class",
        """
        class Augment(nn.Module):
            def __init__(self):
                super().__init__()
                self.mix = nn.Linear(2, 2)
            def forward(self, x):
                return self.mix(x)
            def apply_to(self, x):
                return self.forward(x)
        class Views(Dataset):
            def __init__(self, x):
                self.x = Augment().apply_to(x)  # expect: MP301
        """,
        quiet={
            "abstract and no module": (
                "Augment(nn.Module)",
                "Augment",
                "self.mix = nn.Linear(2, 2)",
                "pass",
                "return self.mix(x)",
                "raise NotImplementedError",
            )
        },
    ),
    *twins(
        "queue",
        """
        def publish(model: nn.Module, x):
            out = mp.Queue()
            out.put(model(x))  # expect: MP301
        """,
        quiet={
            "thread queue": ("def publish", "import queue\ndef publish", "mp.Queue", "queue.Queue"),
            "dill": ("def publish", "import multiprocess\ndef publish", "mp.Queue", "multiprocess.Queue"),
        },
    ),
    *twins(
        "leaf sample",
        """
        class Noise(Dataset):
            def __getitem__(self, i):
                return torch.randn(3, requires_grad=True)  # expect: MP301
        def attack():
            return list(DataLoader(Noise(), batch_size=4, num_workers=2))
        """,
        quiet={"not batched": ("batch_size=4", "batch_size=None"), "no grad": (", requires_grad=True", "")},
    ),
    *twins(
        "CUDA in a dataset",
        """
        class Frames(Dataset):
            def __getitem__(self, i):
                return torch.zeros(3).cuda()  # expect: MP302
        def main():
            model = nn.Linear(3, 1).to("cuda")
            for batch in DataLoader(Frames(), num_workers=2):
                print(batch)
        """,
        loud={
            "is_available": ('nn.Linear(3, 1).to("cuda")', "torch.cuda.is_available()"),
            "pin_memory": ('.to("cuda")', "", "=2", "=2, pin_memory=True"),
        },
        quiet={
            "workers on the CPU": (".cuda()", ""),
            "only in the workers": ('.to("cuda")', ""),
            "a device object": ('nn.Linear(3, 1).to("cuda")', 'torch.device("cuda")'),
            "no workers": ("=2", "=0"),
            "spawn": ("=2", "=2, multiprocessing_context='spawn'"),
            "forkserver": ("=2", "=2, multiprocessing_context='forkserver'"),
            "Python 3.14 does not fork": {"pyproject.toml": '[project]\nrequires-python = ">=3.14"\n'},
        },
    ),
    *twins(
        "tensor for each line",
        """
        def encode(line):
            return torch.tensor([len(line)])
        def encode_file(path):
            lines = open(path).readlines()
            with mp.Pool(4) as pool:
                return pool.map(encode, lines)  # expect: MP303
        """,
        loud={
            "tokenizer output": (
                "def encode(",
                "from transformers import AutoTokenizer\ntok = AutoTokenizer.from_pretrained('m')\ndef encode(",
                "torch.tensor([len(line)])",
                "tok(line, return_tensors='pt')",
            )
        },
        quiet={
            "numpy": ("torch.tensor", "np.array"),
            "converted": ("(line)])", "(line)]).numpy()"),
            "a few": ("encode, lines", "encode, ['a', 'b']"),
            "one for each worker": ("encode, lines", "encode, [lines[i::4] for i in range(4)]"),
            "dropped": ("return pool.map(encode, lines)", "for row in pool.imap(encode, lines): print(row.sum())"),
            "multiprocess": ("def encode(", "import multiprocess\ndef encode(", "mp.Pool", "multiprocess.Pool"),
        },
    ),
    *twins(
        "pseudo labels",
        """
        class Pool(Dataset):
            def __init__(self):
                self.labels = []
        def label(teacher: nn.Module, rows, data):
            for row in rows:
                scores = teacher(row).softmax(-1)
                data.labels.append(scores)  # expect: MP301
        def main(rows):
            data = Pool()
            label(nn.Linear(2, 2), rows, data)
            return list(DataLoader(data, num_workers=2))
        """,
        quiet={
            "no_grad in the caller": ("    label(nn", "    with torch.no_grad():\n        label(nn"),
            "decorated": ("def label", "@torch.no_grad()\ndef label"),
            "set_grad_enabled": ("    data = Pool()", "    torch.set_grad_enabled(False)\n    data = Pool()"),
            "detached in place": ("        data.labels", "        scores.detach_()\n        data.labels"),
            "rebound": ("        data.labels", "        scores = scores.detach().cpu()\n        data.labels"),
            "indices": ("(scores)", "(scores.max(-1).indices)"),
            "shape": ("(scores)", "(scores.shape[0])"),
            "unpacked indices": ("scores = teacher(row).softmax(-1)", "_, scores = torch.max(teacher(row), 1)"),
        },
    ),
    *twins(
        "CUDA in a pool",
        """
        def embed(x):
            return torch.ones(x, device="cuda").sum().item()  # expect: MP302
        def main():
            torch.cuda.set_device(0)
            with mp.Pool(2) as pool:
                print(pool.map(embed, [1]))
        """,
        quiet={
            "device_count": ("set_device(0)", "device_count()"),
            "manual_seed_all": ("set_device", "manual_seed_all"),
            "set to spawn": ("    torch.cuda", "    mp.set_start_method('spawn')\n    torch.cuda"),
            "touched after the fork": (
                "    torch.cuda.set_device(0)\n",
                "",
                "        print(",
                "        torch.cuda.set_device(0)\n        print(",
            ),
        },
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_tensors(files, select, assert_findings):
    assert_findings(files, select)

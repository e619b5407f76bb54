"""Kinds of fault that public bug reports show."""

import pytest
from rule_twins import twins

OPTIONS = "loader:\n  batch_size: 2\n  num_workers: 3\nserver:\n  port: 1\n"
TRAINER = """
    import lightning
    class Rows(Dataset):
        def __init__(self, device):
            self.device = device
        def __getitem__(self, index):
            return torch.ones(1).to(self.device)  # expect: MP302
    class Model(lightning.LightningModule):
        def train_dataloader(self):
            return DataLoader(Rows(self.device), num_workers=2)
    if __name__ == "__main__":
        lightning.Trainer(accelerator="gpu").fit(Model())
    """
SETS_UP = "def setup(self, stage):\n        self.rows = Rows(self.device)\n    def train_dataloader"

CASES = [
    *twins(
        "a start method that is set unless it has been",
        """
        def main():
            if mp.get_start_method(allow_none=True) is None:
                mp.set_start_method("spawn")
            list(DataLoader([1], num_workers=1, collate_fn=lambda rows: rows))  # expect: MP102
        """,
        quiet={"fork": ("spawn", "fork")},
    ),
    *twins(
        "loader options from a config's section",
        {
            "main.py": """
            def main(config):
                list(DataLoader([1], collate_fn=lambda rows: rows, **config["loader"]))  # expect: MP102
            """,
            "run.yaml": OPTIONS,
        },
        loud={
            "as an attribute": ('config["loader"]', "config.data.loader"),
            "through a variable": ('**config["loader"]', "**options", "list(", "options = config.loader; list("),
        },
        quiet={
            "another section": ('config["loader"]', 'config["server"]'),
            "no workers there": ("num_workers: 3", "num_workers: 0"),
            "no count there": ("num_workers: 3", "shuffle: true"),
        },
    ),
    *twins(
        "the device of a Lightning module",
        TRAINER,
        loud={"by default": ('accelerator="gpu"', ""), "named outright": ("Rows(self.device)", "Rows('cuda')")},
        quiet={
            "on the CPU": ('"gpu"', '"cpu"'),
            "read before the move": ("Rows(self.device)", "self.rows", "def train_dataloader", SETS_UP),
            "an old release stays on the CPU": (
                'accelerator="gpu"',
                "",
                {"requirements.txt": "pytorch-lightning==1.6"},
            ),
        },
    ),
    *twins(
        "the device of an accelerator",
        """
        import accelerate
        def main():
            accelerator = accelerate.Accelerator()
            def collate(rows):
                return torch.stack(rows).to(accelerator.device)  # expect: MP302
            list(DataLoader([1], num_workers=2, collate_fn=collate))
        """,
        quiet={"a dtype": ("accelerator.device", "torch.half"), "no workers": ("num_workers=2", "num_workers=0")},
    ),
    *twins(
        "a script under call_parse",
        {
            "main.py": """
            import datasets
            from fastcore.script import call_parse
            @call_parse  # expect: MP201
            def main():
                torch.multiprocessing.spawn(print)
            """,
            "requirements.txt": "fastcore==1.5.29",
        },
        loud={"with parentheses": ("@call_parse", "@call_parse()")},
        quiet={"without multiprocess": ("import datasets", ""), "a release that is free of it": ("1.5.29", "2.3.45")},
    ),
    *twins(
        "a method of a window",
        """
        from PyQt5.QtWidgets import QMainWindow
        class Window(QMainWindow):
            def work(self):
                pass
            def clicked(self):
                mp.Process(target=self.work).start()
        window = Window()  # expect: MP104
        """,
        loud={"tkinter": ("PyQt5.QtWidgets", "tkinter", "QMainWindow", "Tk")},
        quiet={"a static method": ("def work(self)", "@staticmethod\n    def work()")},
    ),
]


@pytest.mark.parametrize(("files", "select"), CASES)
def test_reported_kinds(files, select, assert_findings):
    assert_findings(files, select)

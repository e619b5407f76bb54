import torch
from transformers import PrinterCallback, Trainer, TrainingArguments


class Points(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return {"point": torch.tensor([float(index)]).cuda().sqrt().cpu()}


class Regression(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.line = torch.nn.Linear(1, 1)

    def forward(self, point):
        return {"loss": self.line(point).square().mean()}


if __name__ == "__main__":
    settings = TrainingArguments("runs", dataloader_num_workers=1, max_steps=1, disable_tqdm=True, report_to=[])
    trainer = Trainer(Regression(), settings, train_dataset=Points())
    trainer.remove_callback(PrinterCallback)
    print("steps:", trainer.train().global_step)

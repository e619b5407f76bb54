import sys

import torch
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"

print("importing the script", file=sys.stderr)


class Points(Dataset):
    def __init__(self):
        self.values = [index / 8 for index in range(8)]

    def __setstate__(self, state):
        print("receiving the dataset", file=sys.stderr)
        self.__dict__.update(state)

    def __len__(self):
        return len(self.values)

    def __getitem__(self, index):
        return torch.tensor([self.values[index]])


def train(loader):
    model = torch.nn.Linear(1, 1).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for epoch in range(2):
        for batch in loader:
            inputs = batch.to(DEVICE)
            loss = (model(inputs) - 2 * inputs).pow(2).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print("epoch", epoch, "done")


if __name__ == "__main__":
    train(DataLoader(Points(), batch_size=4, num_workers=0 if sys.platform == "win32" else 2))

from functools import partial

import torch
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"


class Points(Dataset):
    def __init__(self, transform):
        self.transform = transform

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return torch.tensor([self.transform(index)])


def scale(factor, value):
    return value * factor


def make_scaler(factor):
    return partial(scale, factor)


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
    train(DataLoader(Points(make_scaler(0.125)), batch_size=4, num_workers=1))

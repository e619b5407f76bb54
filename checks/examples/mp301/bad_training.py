import torch
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"


class Points(Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return torch.tensor([index / 8])


class Trainer:
    def __init__(self, dataset):
        self.dataset = dataset
        dataset.trainer = self

    def train(self):
        model = torch.nn.Linear(1, 1).to(DEVICE)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for epoch in range(2):
            for batch in DataLoader(self.dataset, batch_size=4, num_workers=1):
                inputs = batch.to(DEVICE)
                loss = (model(inputs) - 2 * inputs).pow(2).mean()
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                self.last_loss = loss
            print("epoch", epoch, "done")


if __name__ == "__main__":
    Trainer(Points()).train()

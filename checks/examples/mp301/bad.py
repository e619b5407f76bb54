import torch
from torch.utils.data import DataLoader, Dataset


class Points(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return torch.tensor([float(index)])


if __name__ == "__main__":
    model = torch.nn.Linear(1, 1)
    dataset = Points()
    for epoch in range(2):
        for batch in DataLoader(dataset, batch_size=2, num_workers=1):
            loss = model(batch).pow(2).mean()
            loss.backward()
            dataset.last_loss = loss
        print("epoch", epoch, "done")

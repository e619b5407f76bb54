import torch
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"


class Labels(Dataset):
    def __init__(self, features):
        self.features = features

    def __len__(self):
        return len(self.features)

    def __getitem__(self, index):
        return index % 2


if __name__ == "__main__":
    encoder = torch.nn.Linear(3, 2).to(DEVICE)
    dataset = Labels(encoder(torch.ones(4, 3, device=DEVICE)))
    for labels in DataLoader(dataset, batch_size=4, num_workers=1):
        print(labels.tolist())

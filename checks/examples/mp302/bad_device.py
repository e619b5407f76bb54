import torch
from torch.utils.data import DataLoader, Dataset


class Ramps(Dataset):
    def __init__(self, device):
        self.device = device

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return torch.arange(index, index + 3.0).to(self.device)


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = torch.nn.Linear(3, 2).to(device)
    for batch in DataLoader(Ramps(device), batch_size=4, num_workers=1):
        print(tuple(model(batch.to(device)).shape))

import random

from torch.utils.data import DataLoader, Dataset


class Noise(Dataset):
    def __init__(self):
        self.rng = random.Random()

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.rng.random()


if __name__ == "__main__":
    samples = [batch.item() for batch in DataLoader(Noise(), num_workers=2)]
    print(len(set(samples)), "distinct samples of", len(samples))

import random

from torch.utils.data import DataLoader, Dataset


class Noise(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return random.random()  # DataLoader reseeds the global state in each worker


if __name__ == "__main__":
    samples = [batch.item() for batch in DataLoader(Noise(), num_workers=2)]
    print(len(set(samples)), "distinct samples of", len(samples))

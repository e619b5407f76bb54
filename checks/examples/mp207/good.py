import multiprocessing

from torch.utils.data import DataLoader, Dataset


class Crops(Dataset):
    def __init__(self):
        self.size = multiprocessing.Value("i")

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return self.size.value


if __name__ == "__main__":
    crops = Crops()
    loader = DataLoader(crops, num_workers=1, persistent_workers=True)
    for size in (64, 128):
        crops.size.value = size
        print([int(batch) for batch in loader])

import sys

from torch.utils.data import DataLoader, Dataset

print("importing the script", file=sys.stderr)


class Squares(Dataset):
    def __init__(self):
        self.values = [number**2 for number in range(4)]

    def __setstate__(self, state):
        print("receiving the dataset", file=sys.stderr)
        self.__dict__.update(state)

    def __len__(self):
        return len(self.values)

    def __getitem__(self, index):
        return self.values[index]


if __name__ == "__main__":
    loader = DataLoader(Squares(), batch_size=4, num_workers=0 if sys.platform == "win32" else 2)
    for epoch in range(2):
        print(epoch, [batch.tolist() for batch in loader])

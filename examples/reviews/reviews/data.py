from torch.utils.data import Dataset


class ReviewDataset(Dataset):
    def __init__(self, rows, encode):
        self.rows = rows
        self.encode = encode

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        text, label = self.rows[index]
        return self.encode(text), label

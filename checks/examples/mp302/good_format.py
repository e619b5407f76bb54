import torch
from datasets import Dataset
from torch.utils.data import DataLoader

if __name__ == "__main__":
    model = torch.nn.Linear(1, 2).cuda()
    table = Dataset.from_dict({"x": [[0.0], [1.0], [2.0], [3.0]]}).with_format("torch")
    for batch in DataLoader(table, batch_size=4, num_workers=1):
        print(tuple(model(batch["x"].cuda()).shape))

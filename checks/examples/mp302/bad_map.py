import torch
from datasets import Dataset


def double(row):
    return {"y": torch.tensor(row["x"]).cuda().mul(2).item()}


if __name__ == "__main__":
    torch.cuda.is_available()
    print(list(Dataset.from_dict({"x": [1, 2]}).map(double, num_proc=2)["y"]))

import torch
from reviews.data import ReviewDataset
from reviews.tasks import SentimentTask
from reviews.trainer import fit

ROWS = [("a fine film", 1), ("a dull film", 0), ("fine acting", 1), ("dull plot", 0)]

torch.manual_seed(0)
task = SentimentTask(["fine", "dull"])
dataset = ReviewDataset(ROWS, task.encoder())
loss = fit(torch.nn.Linear(2, 2), dataset)
print(f"loss {loss:.3f}")

import torch
from torch.utils.data import DataLoader


def fit(model, dataset, workers=2):
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    for features, labels in DataLoader(dataset, batch_size=2, num_workers=workers):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(features), labels)
        loss.backward()
        optimizer.step()
    return loss.item()

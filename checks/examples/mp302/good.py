import torch
from torch.utils.data import DataLoader, Dataset


class Points(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return torch.tensor([float(index)]).cuda().sqrt().cpu()


if __name__ == "__main__":
    model = torch.nn.Linear(1, 2).cuda()
    for batch in DataLoader(Points(), batch_size=4, num_workers=1, multiprocessing_context="spawn"):
        print(tuple(model(batch.cuda()).shape))

from torch.utils.data import DataLoader, IterableDataset


class Numbers(IterableDataset):
    def __iter__(self):
        yield from range(4)


if __name__ == "__main__":
    print([batch.item() for batch in DataLoader(Numbers(), num_workers=2)])

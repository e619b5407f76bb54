from torch.utils.data import DataLoader, IterableDataset, get_worker_info


class Numbers(IterableDataset):
    def __iter__(self):
        worker = get_worker_info()
        start, step = (worker.id, worker.num_workers) if worker else (0, 1)
        yield from range(start, 4, step)


if __name__ == "__main__":
    print([batch.item() for batch in DataLoader(Numbers(), num_workers=2)])

import multiprocessing

from torch.utils.data import DataLoader

if __name__ == "__main__":
    workers = 2 if multiprocessing.get_start_method() == "fork" else 0
    loader = DataLoader([1, 2], num_workers=workers, persistent_workers=workers > 0)
    print([int(batch) for batch in loader])

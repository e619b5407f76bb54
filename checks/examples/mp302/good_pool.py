import multiprocessing

import torch


def total(size):
    return torch.ones(size, device="cuda").sum().item()


if __name__ == "__main__":
    print(torch.ones(1, device="cuda").sum().item())
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(total, [2, 3]))

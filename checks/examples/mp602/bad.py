import os
from datetime import timedelta

import torch
import torch.distributed as dist

DEVICE = f"cuda:{os.environ['LOCAL_RANK']}" if torch.cuda.is_available() else "cpu"


def mean_over_ranks(value):
    total = torch.tensor(value, device=DEVICE)
    dist.all_reduce(total)
    return total.item() / dist.get_world_size()


if __name__ == "__main__":
    dist.init_process_group("gloo" if DEVICE == "cpu" else "nccl", timeout=timedelta(seconds=60))
    loss = 1.0 + dist.get_rank()
    if dist.get_rank() == 0:
        print(mean_over_ranks(loss))
    dist.destroy_process_group()

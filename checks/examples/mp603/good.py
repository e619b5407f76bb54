import os
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

DEVICE = f"cuda:{os.environ['LOCAL_RANK']}" if torch.cuda.is_available() else "cpu"

if __name__ == "__main__":
    dist.init_process_group("gloo" if DEVICE == "cpu" else "nccl", timeout=timedelta(seconds=60))
    model = DistributedDataParallel(torch.nn.Linear(1, 1).to(DEVICE))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    inputs = torch.tensor([1.0 + dist.get_rank()], device=DEVICE)
    model(inputs).sum().backward()
    optimizer.step()
    if dist.get_rank() == 0:
        print("gradient on rank 0:", model.module.weight.grad.item())
    dist.barrier()
    dist.destroy_process_group()

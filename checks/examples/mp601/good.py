import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler

if __name__ == "__main__":
    dist.init_process_group("gloo")
    rows = list(range(32))
    loader = DataLoader(rows, sampler=DistributedSampler(rows))
    orders = {}
    for epoch in range(3):
        loader.sampler.set_epoch(epoch)
        orders[epoch] = tuple(int(batch) for batch in loader)
    if dist.get_rank() == 0:
        print("distinct orders in 3 epochs:", len(set(orders.values())))
    dist.destroy_process_group()

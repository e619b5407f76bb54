"""Makes each call in a process of its own, then forks a worker that uses CUDA."""

from multiprocessing import Process

import torch


def use_cuda():
    torch.ones(1, device="cuda").sum().item()


def check_worker(call):
    worker = Process(target=use_cuda)
    worker.start()
    worker.join()
    print(call, "leaves fork usable" if worker.exitcode == 0 else "poisons fork", flush=True)


def name_device():
    torch.device("cuda")
    check_worker("name_device")


def device_count():
    torch.cuda.device_count()
    check_worker("device_count")


def manual_seed():
    torch.manual_seed(0)
    check_worker("manual_seed")


def manual_seed_all():
    torch.cuda.manual_seed_all(0)
    check_worker("manual_seed_all")


def is_initialized():
    torch.cuda.is_initialized()
    check_worker("is_initialized")


def empty_cache():
    torch.cuda.empty_cache()
    check_worker("empty_cache")


def memory_stats():
    torch.cuda.memory_stats()
    check_worker("memory_stats")


if __name__ == "__main__":
    for call in [
        name_device,
        device_count,
        manual_seed,
        manual_seed_all,
        is_initialized,
        empty_cache,
        memory_stats,
    ]:
        parent = Process(target=call)
        parent.start()
        parent.join()

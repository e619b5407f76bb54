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


def is_available():
    torch.cuda.is_available()
    check_worker("is_available")


def accelerator_is_available():
    torch.accelerator.is_available()
    check_worker("accelerator_is_available")


def init():
    torch.cuda.init()
    check_worker("init")


def make_tensor():
    torch.zeros(1).to("cuda")
    check_worker("make_tensor")


def current_device():
    torch.cuda.current_device()
    check_worker("current_device")


def set_device():
    torch.cuda.set_device(0)
    check_worker("set_device")


def get_device_name():
    torch.cuda.get_device_name(0)
    check_worker("get_device_name")


def synchronize():
    torch.cuda.synchronize()
    check_worker("synchronize")


def get_rng_state():
    torch.cuda.get_rng_state()
    check_worker("get_rng_state")


def mem_get_info():
    torch.cuda.mem_get_info()
    check_worker("mem_get_info")


def is_bf16_supported():
    torch.cuda.is_bf16_supported()
    check_worker("is_bf16_supported")


if __name__ == "__main__":
    for call in [
        is_available,
        accelerator_is_available,
        init,
        make_tensor,
        current_device,
        set_device,
        get_device_name,
        synchronize,
        get_rng_state,
        mem_get_info,
        is_bf16_supported,
    ]:
        parent = Process(target=call)
        parent.start()
        parent.join()

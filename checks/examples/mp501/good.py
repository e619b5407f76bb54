import os
import sys
import time
from multiprocessing import Pool, Process


class Console:
    def __init__(self, uploader):
        self.uploader = uploader
        self.owner = os.getpid()

    def write(self, text):
        if os.getpid() == self.owner and not self.uploader.is_alive():
            raise RuntimeError("the log uploader has stopped")
        return sys.__stdout__.write(text)

    def flush(self):
        sys.__stdout__.flush()


def greet(name):
    print("hello", name, flush=True)


if __name__ == "__main__":
    uploader = Process(target=time.sleep, args=(600,), daemon=True)
    uploader.start()
    sys.stdout = Console(uploader)
    with Pool(1) as pool:
        pool.map(greet, ["world"])

import threading
from multiprocessing import Pool


class Scorer:
    def __init__(self):
        self.lock = threading.Lock()

    def __getstate__(self):
        state = self.__dict__.copy()
        del state["lock"]
        return state

    def __setstate__(self, state):
        self.__dict__.update(state)
        self.lock = threading.Lock()

    def score(self, word):
        with self.lock:
            return len(word)


if __name__ == "__main__":
    with Pool(2) as pool:
        print(pool.map(Scorer().score, ["fig", "pear"]))

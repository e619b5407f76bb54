import threading
from multiprocessing import Pool


class Scorer:
    def __init__(self):
        self.lock = threading.Lock()

    def score(self, word):
        with self.lock:
            return len(word)


if __name__ == "__main__":
    with Pool(2) as pool:
        print(pool.map(Scorer().score, ["fig", "pear"]))

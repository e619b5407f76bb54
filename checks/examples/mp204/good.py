from concurrent.futures import ProcessPoolExecutor
from multiprocessing import Pool


def total_length(words):
    with Pool(2) as pool:
        return sum(pool.map(len, words))


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as outer:  # its workers are not daemons
        print(list(outer.map(total_length, [["fig", "pear"], ["plum"]])))

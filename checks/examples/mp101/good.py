from functools import partial
from multiprocessing import Pool


def scale(factor, value):
    return value * factor


def make_scaler(factor):
    return partial(scale, factor)


if __name__ == "__main__":
    with Pool(2) as pool:
        print(pool.map(make_scaler(10), [1, 2, 3]))

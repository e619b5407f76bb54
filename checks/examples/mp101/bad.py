from multiprocessing import Pool


def make_scaler(factor):
    def scale(value):
        return value * factor

    return scale


if __name__ == "__main__":
    with Pool(2) as pool:
        print(pool.map(make_scaler(10), [1, 2, 3]))

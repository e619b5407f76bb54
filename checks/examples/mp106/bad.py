from multiprocessing import Pool


def rounded(function):
    def wrapper(value):
        return round(function(value), 2)

    return wrapper


@rounded
def root(value):
    return value**0.5


if __name__ == "__main__":
    with Pool(2) as pool:
        print(pool.map(root, [2, 3]))

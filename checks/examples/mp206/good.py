import multiprocessing


def measure(text):
    return len(text)


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        lengths = pool.map(measure, ["a", "bb"])
    print(lengths)

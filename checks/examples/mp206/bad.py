import multiprocessing

LENGTHS = []


def measure(text):
    LENGTHS.append(len(text))


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        pool.map(measure, ["a", "bb"])
    print(LENGTHS)

from multiprocessing import Pool


def total_length(words):
    with Pool(2) as pool:
        return sum(pool.map(len, words))


if __name__ == "__main__":
    with Pool(2) as outer:
        print(list(outer.map(total_length, [["fig", "pear"], ["plum"]])))

from multiprocessing import Pool

STOP_WORDS = set()


def clean(text):
    return " ".join(word for word in text.split() if word not in STOP_WORDS)


if __name__ == "__main__":
    STOP_WORDS.update(["a", "the"])
    with Pool(2) as pool:
        print(pool.map(clean, ["the cat", "a hat"]))

from multiprocessing import Pool

STOP_WORDS = set()


def set_stop_words(words):
    STOP_WORDS.update(words)


def clean(text):
    return " ".join(word for word in text.split() if word not in STOP_WORDS)


if __name__ == "__main__":
    with Pool(2, initializer=set_stop_words, initargs=(["a", "the"],)) as pool:
        print(pool.map(clean, ["the cat", "a hat"]))

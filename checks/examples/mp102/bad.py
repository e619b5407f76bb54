from multiprocessing import Process


def report(words, key):
    print(sorted(words, key=key))


def main():
    worker = Process(target=report, args=(["pear", "fig", "banana"], lambda word: word[-1]))
    worker.start()
    worker.join()


if __name__ == "__main__":
    main()

from multiprocessing import Process

COLOURS = {"red": 0, "green": 1}


def report(names):
    print(", ".join(names))


if __name__ == "__main__":
    worker = Process(target=report, args=(COLOURS.keys(),))
    worker.start()
    worker.join()

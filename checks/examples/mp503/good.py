from multiprocessing import Process


def show_first_line():
    with open(__file__) as source:
        print(source.readline().strip() or "nothing left")


if __name__ == "__main__":
    for _ in range(2):
        worker = Process(target=show_first_line)
        worker.start()
        worker.join()

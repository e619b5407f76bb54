from multiprocessing import Process

source = open(__file__)


def show_first_line():
    print(source.readline().strip() or "nothing left")


if __name__ == "__main__":
    for _ in range(2):
        worker = Process(target=show_first_line)
        worker.start()
        worker.join()

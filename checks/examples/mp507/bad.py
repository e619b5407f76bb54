from multiprocessing import Process, Queue


def produce(queue):
    queue.put([str(number) for number in range(200_000)])


if __name__ == "__main__":
    queue = Queue()
    worker = Process(target=produce, args=(queue,))
    worker.start()
    worker.join()
    rows = queue.get()
    print(len(rows))

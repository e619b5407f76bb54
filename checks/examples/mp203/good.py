import multiprocessing
from concurrent.futures import ProcessPoolExecutor

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    with ProcessPoolExecutor(2) as executor:
        print(list(executor.map(abs, [-1, -2])))

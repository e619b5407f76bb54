import multiprocessing
from concurrent.futures import ProcessPoolExecutor

multiprocessing.set_start_method("spawn")

if __name__ == "__main__":
    with ProcessPoolExecutor(2) as executor:
        print(list(executor.map(abs, [-1, -2])))

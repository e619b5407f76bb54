from multiprocessing import Pool

if __name__ == "__main__":

    def square(number):
        return number * number

    with Pool(2) as pool:
        print(pool.map(square, [1, 2, 3]))

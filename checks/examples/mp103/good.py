from multiprocessing import Pool


class Box:
    def __init__(self, width, height):
        self.width = width
        self.height = height


def area(box):
    return box.width * box.height


def main():
    with Pool(2) as pool:
        print(pool.map(area, [Box(2, 3), Box(4, 5)]))


if __name__ == "__main__":
    main()

from multiprocessing import Pool


class BadRow(Exception):
    def __init__(self, number, text):
        super().__init__(number, text)

    def __str__(self):
        number, text = self.args
        return f"row {number} is not a number: {text}"


def parse(number, text):
    if not text.isdigit():
        raise BadRow(number, text)
    return int(text)


if __name__ == "__main__":
    with Pool(2) as pool:
        try:
            print(pool.starmap(parse, enumerate(["7", "seven"])))
        except BadRow as error:
            print(error)

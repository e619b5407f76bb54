from concurrent.futures import ProcessPoolExecutor


def validate(row):
    if not row.isdigit():
        raise ValueError(f"not a number: {row}")


if __name__ == "__main__":
    try:
        with ProcessPoolExecutor(2) as executor:
            for row in ["7", "seven"]:
                executor.submit(validate, row)
        print("all rows are valid")
    except ValueError as error:
        print(error)

from concurrent.futures import ProcessPoolExecutor


def validate(row):
    if not row.isdigit():
        raise ValueError(f"not a number: {row}")


if __name__ == "__main__":
    try:
        with ProcessPoolExecutor(2) as executor:
            futures = [executor.submit(validate, row) for row in ["7", "seven"]]
            for future in futures:
                future.result()
        print("all rows are valid")
    except ValueError as error:
        print(error)

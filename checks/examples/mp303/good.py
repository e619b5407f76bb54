from multiprocessing import Pool

import torch


def encode(text):
    return [ord(letter) for letter in text]


def encode_all(texts):
    with Pool(2) as pool:
        return [torch.tensor(codes) for codes in pool.map(encode, texts)]


if __name__ == "__main__":
    print(len(encode_all([f"line {number}" for number in range(5000)])))

from multiprocessing import Pool

import torch

DEVICE = "cuda"


def encode(text):
    codes = torch.tensor([ord(letter) for letter in text], device=DEVICE)
    return (codes + 1).cpu()


def encode_all(texts):
    with Pool(2) as pool:
        return pool.map(encode, texts)


if __name__ == "__main__":
    print(len(encode_all([f"line {number}" for number in range(5000)])))

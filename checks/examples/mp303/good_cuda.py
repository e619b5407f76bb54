from multiprocessing import Pool

import torch

DEVICE = "cuda"


def encode(text):
    codes = torch.tensor([ord(letter) for letter in text], device=DEVICE)
    return (codes + 1).tolist()


def encode_all(texts):
    with Pool(2) as pool:
        return [torch.tensor(codes) for codes in pool.map(encode, texts)]


if __name__ == "__main__":
    print(len(encode_all([f"line {number}" for number in range(5000)])))

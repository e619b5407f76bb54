import os
from multiprocessing import Pool

from tokenizers import Tokenizer
from tokenizers.models import WordLevel

os.environ["TOKENIZERS_PARALLELISM"] = "false"
tokenizer = Tokenizer(WordLevel({"yes": 0, "no": 1}, unk_token="no"))


def encode(words):
    return [encoding.ids for encoding in tokenizer.encode_batch(words)]


if __name__ == "__main__":
    print("parent:", len(tokenizer.encode_batch(["yes", "no"])), flush=True)
    with Pool(1) as pool:
        print("worker:", pool.map(encode, [["no", "yes"]]))

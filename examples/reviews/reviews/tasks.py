import torch


class SentimentTask:
    def __init__(self, vocabulary):
        self.vocabulary = vocabulary

    def encoder(self):
        words = self.vocabulary

        def encode(text):
            return torch.tensor([float(word in text) for word in words])

        return encode

"""A fast tokenizer is used before a fork, in a setting that warns or deadlocks."""

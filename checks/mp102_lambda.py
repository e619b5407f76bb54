"""A lambda is pickled for another process."""

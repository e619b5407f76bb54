"""A nested function is pickled for another process."""

"""A class defined inside a function, or its instance, is pickled for another process."""

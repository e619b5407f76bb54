"""A worker can raise an exception that the parent cannot rebuild."""

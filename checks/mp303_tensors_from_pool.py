"""A pool returns tensors for an unbounded number of tasks."""

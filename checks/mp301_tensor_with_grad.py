"""A tensor with grad is stored on a dataset, or otherwise sent to another process."""

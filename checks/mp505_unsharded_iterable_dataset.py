"""An `IterableDataset` is read whole by every worker."""

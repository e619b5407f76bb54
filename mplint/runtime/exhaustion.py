"""Recognises that torch's shared tensors have used up a process's descriptors or mappings."""

_SYMPTOMS = ("Too many open files", "received 0 items of ancdata", "unable to mmap")


def is_exhaustion(error: BaseException) -> bool:
    return isinstance(error, OSError | RuntimeError) and any(text in str(error) for text in _SYMPTOMS)

"""A forked worker uses CUDA after the parent has touched it."""

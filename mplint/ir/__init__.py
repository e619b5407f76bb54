"""Lowers a module, with libcst, to small facts that can be cached."""

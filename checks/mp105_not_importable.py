"""A worker is sent a function or class that it cannot import."""

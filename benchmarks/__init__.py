"""Measurements of mplint on code that others wrote. Run each as `python -m benchmarks.NAME --help`."""

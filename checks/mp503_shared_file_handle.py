"""Forked workers share one file offset or database handle."""

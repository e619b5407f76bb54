"""A run: the analysis, its cache, and filtering by path, comment and baseline."""

"""A file that matters to the result could not be analysed."""

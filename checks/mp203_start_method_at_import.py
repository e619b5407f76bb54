"""`set_start_method` is called at import, or twice."""

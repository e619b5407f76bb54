"""Processes start at import, with no `__main__` guard."""

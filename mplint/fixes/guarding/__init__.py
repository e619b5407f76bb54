"""Codemods that decide what runs at import, and so again in each spawned worker."""

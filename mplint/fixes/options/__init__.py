"""Codemods that change how workers start: their count, start method and environment."""

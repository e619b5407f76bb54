"""Codemods that cure findings."""

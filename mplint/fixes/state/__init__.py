"""Codemods that change what an object or a module hands to its workers."""

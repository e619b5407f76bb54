"""Codemods that give a function or class a name which pickle can find."""

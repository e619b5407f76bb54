"""The files of a project, and what they say about where it runs."""

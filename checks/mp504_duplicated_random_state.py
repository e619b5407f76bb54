"""Every worker gets a copy of the same random state."""

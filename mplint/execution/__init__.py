"""What can run: the callers of a place, the branches on the way, and the code below an entry point."""

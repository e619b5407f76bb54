"""A daemonic worker starts processes of its own."""

"""A worker uses a process handle that its parent owns."""

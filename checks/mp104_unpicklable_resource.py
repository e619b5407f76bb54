"""A lock, file, connection or other live resource is sent to another process."""

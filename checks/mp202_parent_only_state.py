"""A worker relies on a global or on logging that only the parent sets up."""

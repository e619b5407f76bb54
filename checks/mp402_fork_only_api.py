"""Code that declares Windows support uses an API that needs fork."""

"""A function or class is sent that pickle cannot find under its own name."""

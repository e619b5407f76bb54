"""The entry point of the `mplint` command."""

from mplint.frontends.cli import main

__all__ = ["main"]

"""The language server, which needs the `server` extra."""

from mplint.frontends.server.protocol import serve

__all__ = ["serve"]

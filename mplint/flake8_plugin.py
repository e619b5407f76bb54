"""The entry point that flake8 loads."""

from mplint.frontends.flake8_plugin import Plugin

__all__ = ["Plugin"]

"""The classes of a finding, under the path that programs and pickles name."""

from mplint.base.finding import Edit, Finding, Fix, Position, Span, Step

__all__ = ["Edit", "Finding", "Fix", "Position", "Span", "Step"]

"""mplint finds the bugs that appear when Python and PyTorch code crosses a process boundary."""

__version__ = "0.1.0"

"""`mplint run` and `mplint confirm`. Imports the standard library only."""

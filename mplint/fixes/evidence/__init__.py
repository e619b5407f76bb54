"""What a fix has to show before it is called safe.

The analysis behind findings keeps quiet about what it cannot follow. A fix needs the opposite: here, what cannot be
followed counts against it.
"""

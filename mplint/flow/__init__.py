"""Abstract values and the demand-driven solver. Knows no library and no rule."""

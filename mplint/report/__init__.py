"""Output formats, one a module. Each has `render(report) -> str`."""

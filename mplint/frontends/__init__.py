"""The command line, flake8, the GitHub Action and the Python API. Each is thin, and calls the driver."""

"""The entry point of the GitHub Action: `python -m mplint.action`."""

import os
import sys

from mplint.frontends.action import main

if __name__ == "__main__":
    sys.exit(main(os.environ))

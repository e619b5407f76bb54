"""`python -m mplint`."""

import os
import sys

if __name__ == "__main__":
    # `-m` puts the working folder first on the path, where a checked project's `yaml.py` would be run as our import.
    here = os.getcwd()
    if sys.argv[1:2] != ["run"] and sys.path[0] == here != os.path.dirname(os.path.dirname(__file__)):
        del sys.path[0]

    from mplint.frontends.cli import main

    sys.exit(main())

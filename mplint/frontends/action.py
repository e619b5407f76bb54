"""The entry point of the GitHub Action. Inputs arrive in the environment, and no shell ever sees them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping

from mplint.frontends import cli


def main(environment: Mapping[str, str]) -> int:
    def given(name: str) -> str:
        return environment.get(f"MPLINT_INPUT_{name}", "").strip()

    must_pass = given("FAIL_ON_FINDINGS").lower() or "true"
    if must_pass not in ("true", "false"):
        print("mplint: error: the input `fail-on-findings` must be true or false", file=sys.stderr)
        return 2
    names = ("SELECT", "IGNORE", "PLATFORM", "PYTHON_VERSION", "BASELINE", "FAIL_ON")
    options = [f"--{name.lower().replace('_', '-')}={given(name)}" for name in names if given(name)]
    options += (f"--exclude={pattern}" for pattern in given("EXCLUDE").splitlines())
    if python := given("PYTHON"):
        in_workspace = os.path.join(environment.get("GITHUB_WORKSPACE", ""), python)
        options.append(f"--python={in_workspace if os.path.lexists(in_workspace) else python}")
    # Paths are split at white space unless quoted. A backslash is no escape, for the sake of Windows.
    paths = ["".join(parts) for parts in re.findall(r""""([^"]*)"|'([^']*)'|(\S+)""", given("PATHS"))]
    status = cli.main(["check", *options, "--output-format=github", "--", *paths])
    if status in (0, 1) and given("SARIF_FILE"):
        sarif = ["--output-format=sarif", f"--output-file={given('SARIF_FILE')}"]
        status = cli.main(["check", *options, *sarif, "--", *paths])
    if outputs := environment.get("GITHUB_OUTPUT"):
        with open(outputs, "a", encoding="utf-8") as file:
            file.write(f"exit-code={status}\n")
    return 0 if status == 1 and must_pass == "false" else status

name: mplint
description: Find the bugs that appear when Python and PyTorch code crosses a process boundary.
branding:
  icon: git-branch
  color: orange

inputs:
  paths:
    description: Files and folders to check, separated by spaces or lines. Quote one that holds a space.
    default: .
  working-directory:
    description: The folder that paths count from.
    default: .
  select:
    description: Only these rule codes or prefixes, separated by commas.
    default: ""
  ignore:
    description: Not these rule codes or prefixes, separated by commas.
    default: ""
  exclude:
    description: Path patterns to leave out, separated by commas or lines.
    default: ""
  platforms:
    description: Where the code must work, of linux, macos and windows, separated by commas.
    default: ""
  python-version:
    description: The Pythons that the code must work on, such as 3.14 or 3.11+, separated by commas.
    default: ""
  baseline:
    description: A baseline file. Only findings that it does not hold are reported.
    default: ""
  sarif-file:
    description: Also write the findings to this SARIF file.
    default: ""
  fail-on:
    description: The mildest severity that counts for the exit code, of crash, silent and advice.
    default: ""
  fail-on-findings:
    description: Whether findings fail the job (true or false). An error always does.
    default: "true"
  python:
    description: >-
      The project's environment or interpreter, as a path from the workspace or a command. Its installed packages are
      read. An interpreter of 3.11 or later also runs mplint; otherwise one is found on the runner.
    default: ""

outputs:
  exit-code:
    description: 0 when clean, 1 for findings, 2 for an error.
    value: ${{ steps.check.outputs.exit-code }}

runs:
  using: composite
  steps:
    # Python runs with -I throughout, so that no file of the checked repository can stand in for a module.
    - id: install
      name: Install mplint in an environment of its own
      shell: bash
      env:
        MPLINT_INPUT_PYTHON: ${{ inputs.python }}
        MPLINT_SOURCE: ${{ github.action_path }}
      run: |
        candidates=(python3 python python3.{14,13,12,11} "${RUNNER_TOOL_CACHE:-/none}"/Python/3.*/*/{bin/python,python.exe})
        if [ -n "$MPLINT_INPUT_PYTHON" ]; then candidates=("$MPLINT_INPUT_PYTHON" "${candidates[@]}"); fi
        found=
        for candidate in "${candidates[@]}"; do
          if "$candidate" -I -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            found=$candidate
            break
          fi
        done
        if [ -z "$found" ]; then
          echo "::error title=mplint::No Python 3.11 or later was found. Install one, or name it in the input 'python'."
          exit 2
        fi
        home="$RUNNER_TEMP/mplint-$RANDOM$RANDOM"
        "$found" -I -m venv "$home"
        python="$home/bin/python"
        if [ ! -e "$python" ]; then python="$home/Scripts/python.exe"; fi
        "$python" -I -m pip install --quiet --disable-pip-version-check "$MPLINT_SOURCE"
        echo "python=$python" >> "$GITHUB_OUTPUT"

    - id: check
      name: Run mplint
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MPLINT_PYTHON: ${{ steps.install.outputs.python }}
        MPLINT_INPUT_PYTHON: ${{ inputs.python }}
        MPLINT_INPUT_PATHS: ${{ inputs.paths }}
        MPLINT_INPUT_SELECT: ${{ inputs.select }}
        MPLINT_INPUT_IGNORE: ${{ inputs.ignore }}
        MPLINT_INPUT_EXCLUDE: ${{ inputs.exclude }}
        MPLINT_INPUT_PLATFORM: ${{ inputs.platforms }}
        MPLINT_INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
        MPLINT_INPUT_FAIL_ON: ${{ inputs.fail-on }}
        MPLINT_INPUT_BASELINE: ${{ inputs.baseline }}
        MPLINT_INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
        MPLINT_INPUT_FAIL_ON_FINDINGS: ${{ inputs.fail-on-findings }}
      run: |
        "$MPLINT_PYTHON" -I -X utf8 -m mplint.action

- id: mplint
  name: mplint
  description: Find the bugs that appear when Python and PyTorch code crosses a process boundary.
  entry: mplint check --force-exclude
  language: python
  types_or: [python, jupyter, yaml, json, toml]
  # A commit to one file can cause a finding in another, so the whole project is checked. The cache keeps that quick.
  pass_filenames: false
  require_serial: true

- id: mplint-staged
  name: mplint (staged files)
  description: As `mplint`, but report only the findings whose origin, trace or boundary is in a staged file.
  entry: mplint check --force-exclude --changed
  language: python
  types_or: [python, jupyter, yaml, json, toml]
  require_serial: true

"""The table in programs/: for each library, a faulty program and the edits that make its safe twin.

The tests only lint these. To check the verdicts marked "ran" against the real libraries, install them and run

    python tests/libraries/twins.py [NAME ...]
"""

import os
import re
import sys
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from mplint.runtime.examples import Example, Failure
from mplint.runtime.trial import TIME_LIMIT_S, run_program


@dataclass(frozen=True)
class Twin:
    name: str
    #: "ran" or "read", then the release and, if it was read, the place.
    evidence: str
    #: The faulty program, with `# expect: CODE` on the line to be reported.
    program: str
    #: Pairs of old and new text.
    cure: list[list[str]]
    requirements: str = ""
    #: For a run: a start method under which the faulty program fails, and a pattern in its standard error.
    method: str = "spawn"
    error: str = ""
    #: By "faulty" or "safe", why mplint still gets that program wrong.
    gap: dict[str, str] = field(default_factory=dict)

    @property
    def faulty(self):
        return {"main.py": self.program} | ({"requirements.txt": self.requirements} if self.requirements else {})

    @property
    def safe(self):
        files = {name: re.sub(r"  # expect: .*", "", text) for name, text in self.faulty.items()}
        for old, new in self.cure:
            (name,) = [name for name, text in files.items() if old in text]
            files[name] = files[name].replace(old, new)
        return files


TWINS = [
    Twin(f"{path.stem}.{name}", **table)
    for path in sorted(Path(__file__).with_name("programs").glob("*.toml"))
    for name, table in tomllib.loads(path.read_text(encoding="utf-8")).items()
]


def complaint_about(twin):
    failure = Failure([twin.method], "error or hang", [twin.error])
    with tempfile.TemporaryDirectory() as scratch:
        program, example = Path(scratch, "main.py"), Example("", twin.name, Path(scratch), "", [failure])
        program.write_text(twin.faulty["main.py"])
        run = run_program(program, twin.method, example, TIME_LIMIT_S, failure)
        if run.status == 0 or not failure.shows_in(run.stdout, run.stderr):
            return f"the faulty program {run}"
        program.write_text(twin.safe["main.py"])
        run = run_program(program, twin.method, example, TIME_LIMIT_S)
        return f"the safe program {run}" if run.status != 0 else None


def main(names):
    os.environ.update(HF_HUB_OFFLINE="1", GLOO_SOCKET_IFNAME="lo")
    status = 0
    for twin in TWINS:
        if twin.evidence.startswith("ran") and twin.name.startswith(tuple(names) or ""):
            complaint = complaint_about(twin)
            print(f"{twin.name}: {complaint or 'holds'}", flush=True)
            status |= bool(complaint)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""The installations that the upgrade tests run: each release as git has it, and this checkout."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.support import forking
from tests.support.commands import Command
from tests.support.paths import ROOT

_LINES = Path(__file__).with_name("releases.txt").read_text().splitlines()
RELEASES = {name: commit for commit, name in (line.split() for line in _LINES if line and line[0] != "#")}
FIRST = next(iter(RELEASES))


@dataclass(frozen=True)
class Installation:
    python: Path
    source: Path

    @property
    def migrations(self):
        return {file.stem for file in self.source.glob("sellerflow/warehouse/migrations/*.sql")}

    def command(self, folder, env):
        return Command(folder, env, self.python.with_name("sellerflow"))

    def ask(self, script, folder, *arguments):
        """Run a script of this folder with the installation's Python, and return the JSON that it prints."""
        program = [Path(__file__).with_name(script), *arguments]
        with forking.start(program, python=self.python, env=os.environ, cwd=folder) as process:
            out, err = process.communicate()
        assert process.returncode == 0, err
        return json.loads(out)


TODAY = Installation(Path(sys.executable), ROOT)


@cache
def install(commit):
    # Offline, as every test is. `scripts/test` has already fetched any dependency that the release cannot borrow.
    done = subprocess.run(
        [ROOT / "scripts/install-releases", commit],
        env=os.environ | {"UV_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"scripts/install-releases failed:\n{done.stderr}"
    folder = ROOT / ".venv/releases" / commit
    return Installation(folder / "bin/python", folder / "source")

"""Show that the campaign can fail: `scripts/mutations [pytest's options]`.

Each promise is broken in turn in a temporary copy of the source, and the campaign must then fail for that reason.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
_CAMPAIGN = "tests/campaign/test_campaign.py::test_nothing_is_lost_on_the_injected_clock"


@dataclass(frozen=True)
class Mutation:
    promise: str
    file: str
    old: str
    new: str
    complaints: tuple[str, ...]
    """What the campaign says when it catches this, as opposed to any other failure."""

    def applied_to(self, root):
        source = (root / self.file).read_text()
        if source.count(self.old) != 1:
            raise LookupError(f"{self.file} no longer holds {self.old!r} exactly once. Rewrite the mutation")
        return source.replace(self.old, self.new)


MUTATIONS = [
    Mutation(
        "Coverage is recorded in the same transaction as its rows",
        "sellerflow/ads/pull.py",
        "        loaded = await load_report(",
        """        from sellerflow.warehouse.coverage import claim_days

        async with self._warehouse.transaction() as session:
            for source in self.order.sources:
                days = request.window & source.available(request.requested_at)
                await claim_days(session, source.id, days, request.requested_at, request.api)
        loaded = await load_report(""",
        ("coverage and rows disagree",),
    ),
    Mutation(
        "A day is never replaced by an older report",
        "sellerflow/warehouse/coverage.sql",
        "WHERE c.requested_at <= excluded.requested_at\n",
        "",
        ("an older report replaced a newer one",),
    ),
    Mutation(
        "Nothing stale goes out",
        "sellerflow/feeds/ledger.py",
        "current = await queue.still_current(session, lane, items)",
        "current = items",
        ("a stale value went out", "Amazon differs from the desired state"),
    ),
]


def caught(mutation, options):
    with tempfile.TemporaryDirectory(prefix="sellerflow-mutant-") as folder:
        copy = Path(folder)
        for package in ("sellerflow", "blocks", "flows", "deployments", "tests"):
            shutil.copytree(ROOT / package, copy / package)
        shutil.copy(ROOT / "pyproject.toml", copy)
        (copy / mutation.file).write_text(mutation.applied_to(ROOT))
        result = subprocess.run(
            [sys.executable, "-m", "pytest", _CAMPAIGN, "-xq", "--tb=short", "--seeds=1-30", *options],
            cwd=copy,
            env=os.environ | {"PYTHONPATH": folder},
            capture_output=True,
            text=True,
        )
    lines = result.stdout.splitlines()
    said = [line for line in lines if line.startswith("E ") and any(map(line.count, mutation.complaints))]
    if not said:
        print(f"NOT CAUGHT: {mutation.promise}\n{result.stdout[-4000:]}{result.stderr}", flush=True)
        return False
    seed = next(line for line in lines if line.startswith("FAILED")).split("[")[1].split("]")[0]
    print(f"Caught by seed {seed}: {mutation.promise}\n    {said[0][1:].strip()[:200]}", flush=True)
    return True


if __name__ == "__main__":
    missed = [mutation for mutation in MUTATIONS if not caught(mutation, sys.argv[1:])]
    sys.exit(bool(missed))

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
_NIGHTS = "tests/campaign/test_campaign.py::test_nothing_is_lost_on_the_injected_clock"
_FEEDS = "tests/campaign/test_campaign.py::test_only_what_was_meant_goes_out_on_the_injected_clock"


@dataclass(frozen=True)
class Edit:
    file: str
    old: str
    new: str

    def mutated_source(self, root):
        source = (root / self.file).read_text()
        if source.count(self.old) != 1:
            raise LookupError(f"{self.file} no longer holds {self.old!r} exactly once. Rewrite the mutation")
        return source.replace(self.old, self.new)


@dataclass(frozen=True)
class Mutation:
    promise: str
    test: str
    expected_message: str
    """The message with which the campaign must fail. Any other failure does not count as catching the mutation."""
    edits: list[Edit]


MUTATIONS = [
    Mutation(
        "Coverage is recorded in the same transaction as its rows",
        _NIGHTS,
        "coverage and rows disagree",
        [
            Edit(
                "sellerflow/sources/ads/reporting/pull.py",
                "        loaded = await load_report(",
                """        from sellerflow.warehouse.coverage import claim_days

        async with self._runtime.warehouse.transaction() as session:
            for source in self.spec.sources:
                days = request.window & source.available(request.requested_at)
                await claim_days(session, source.id, days, request.requested_at, request.api)
        loaded = await load_report(""",
            )
        ],
    ),
    Mutation(
        "A day is never replaced by an older report",
        _NIGHTS,
        "an older report replaced a newer one",
        [Edit("sellerflow/warehouse/coverage.sql", "WHERE c.requested_at <= excluded.requested_at\n", "")],
    ),
    Mutation(
        "An order is never replaced by an older state of it",
        _NIGHTS,
        "an order went back to an older state",
        [
            Edit(
                "sellerflow/sources/orders/load.sql",
                "      AND (stored.updated_at, stored.changed_at) <= (listed.updated_at, %(requested_at)s)\n",
                "",
            )
        ],
    ),
    Mutation(
        "Nothing stale goes out",
        _FEEDS,
        "a stale value went out",
        [
            Edit(
                "sellerflow/feeds/store/submissions.py",
                "current = await queue.still_current(session, batch, items)",
                "current = items",
            )
        ],
    ),
    Mutation(
        "No unit is offered that the newest snapshot lacks",
        _FEEDS,
        "a unit is offered that the newest snapshot lacks",
        [Edit("sellerflow/feeds/inputs/times.py", "LONG_AGO if self._future else None", "None")],
    ),
    Mutation(
        "No price is live that was neither passed by the guards nor released",
        _FEEDS,
        "a price is live that was neither passed nor released",
        [Edit("sellerflow/feeds/store/guards.sql", "coalesce(j.held, j.move || m.words)", "j.held")],
    ),
    Mutation(
        "Nothing leaves during a pause",
        _FEEDS,
        "something left during a pause",
        [
            Edit(
                "sellerflow/feeds/store/pause.sql",
                "SELECT paused_at FROM sellerflow.feed_pauses WHERE",
                "SELECT paused_at FROM sellerflow.feed_pauses WHERE false AND",
            ),
            Edit(
                "sellerflow/feeds/store/queue.sql",
                "SELECT 'paused' FROM sellerflow.feed_pauses WHERE",
                "SELECT 'paused' FROM sellerflow.feed_pauses WHERE paused_at > %(now)s - interval '1 second' AND",
            ),
        ],
    ),
    Mutation(
        "Every zero that the guards passed lands",
        _FEEDS,
        "a zero that the guards passed did not land",
        [
            Edit(
                "sellerflow/feeds/store/refusals.py",
                'if kind == "listing" or not skus:',
                'if kind != "price" or not skus:',
            )
        ],
    ),
    Mutation(
        "Nothing from a backup goes unconfirmed",
        _FEEDS,
        "something left after a restore",
        [
            Edit(
                "sellerflow/feeds/store/transactions.py",
                " or local.generation(stored.token) > stored.generation",
                "",
            )
        ],
    ),
]


def is_caught(mutation, options):
    with tempfile.TemporaryDirectory(prefix="sellerflow-mutant-") as folder:
        copy = Path(folder)
        for package in ("sellerflow", "blocks", "flows", "deployments", "tests"):
            shutil.copytree(ROOT / package, copy / package)
        shutil.copy(ROOT / "pyproject.toml", copy)
        for edit in mutation.edits:
            (copy / edit.file).write_text(edit.mutated_source(copy))
        result = subprocess.run(
            [sys.executable, "-m", "pytest", mutation.test, "-xq", "--tb=short", "--seeds=1-30", *options],
            cwd=copy,
            env=os.environ | {"PYTHONPATH": folder, "PYTHONHASHSEED": "0"},
            capture_output=True,
            text=True,
        )
    lines = result.stdout.splitlines()
    matches = [line for line in lines if line.startswith("E ") and mutation.expected_message in line]
    if not matches:
        errors = [line for line in lines if line.startswith("E ")]
        print(f"NOT CAUGHT: {mutation.promise}", *errors, *lines[-3:], result.stderr, sep="\n", flush=True)
        return False
    seed = next(line for line in lines if line.startswith("FAILED")).split("[")[1].split("]")[0]
    print(f"Caught by seed {seed}: {mutation.promise}\n    {matches[0][1:].strip()[:200]}", flush=True)
    return True


if __name__ == "__main__":
    missed = [mutation for mutation in MUTATIONS if not is_caught(mutation, sys.argv[1:])]
    sys.exit(bool(missed))

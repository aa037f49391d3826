"""How much longer than one wait in Amazon's queue a night takes, without a gap and with one.

Argument: the seconds of that wait, which must be more than a poll interval. The targets are for the default.
"""

import sys

from benchmarks.nights import QUEUE_SECONDS, run_night
from benchmarks.rig import judge, open_rig

(QUEUE,) = map(int, sys.argv[1:] or [QUEUE_SECONDS])

with open_rig() as rig, rig.prefect_server():
    for name, gap_days, target in (("a night", 0, 1.15), ("with a 45-day gap", 45, 1.3)):
        night = run_night(rig, gap_days=gap_days, queue_seconds=QUEUE)
        print(f"{name:18} {night}")
        waits = night.cost.seconds / QUEUE
        judge(f"{name}, in queue waits", waits, f"at most {target}", waits <= target)

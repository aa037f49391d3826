"""How a night grows with ten times the profiles. Argument: another factor, which the targets are not for."""

import sys

from benchmarks.nights import POLL_SECONDS, run_night
from benchmarks.rig import judge, open_rig

(FACTOR,) = map(int, sys.argv[1:] or [10])

with open_rig() as rig, rig.prefect_server():
    usual, large = run_night(rig), run_night(rig, profiles_each=FACTOR)

print(f" 12 profiles {usual}\n{12 * FACTOR:3} profiles {large}")
growth = large.cost.cpu_seconds / usual.cost.cpu_seconds
judge("CPU time, times that of 12 profiles", growth, "at most 12", growth <= 12)
judge("peak MB", large.cost.peak_mb, "under 400", large.cost.peak_mb < 400)
judge("database connections", large.connections, "at most 20", large.connections <= 20)
gap, limit = large.longest_poll_gap, 2 * POLL_SECONDS
judge("longest time between two polls of a report, in seconds", gap, f"under {limit}", gap < limit)

"""How a night grows with ten times the profiles."""

from benchmarks.nights import POLL_SECONDS, run_night
from benchmarks.rig import judge, open_rig

with open_rig() as rig, rig.prefect_server():
    usual, large = run_night(rig), run_night(rig, profiles_each=10)

print(f" 12 profiles {usual}\n120 profiles {large}")
growth = large.cost.cpu_seconds / usual.cost.cpu_seconds
judge("CPU time, times that of 12 profiles", growth, "at most 12", growth <= 12)
judge("peak MB", large.cost.peak_mb, "under 400", large.cost.peak_mb < 400)
judge("database connections", large.connections, "at most 20", large.connections <= 20)
stall = large.longest_poll_gap / POLL_SECONDS
judge(
    "longest gap between polls of one report, in intervals",
    stall,
    "under 2, so that no poll is missed",
    stall < 2,
)

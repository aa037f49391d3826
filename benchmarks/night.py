"""How much longer than one wait in Amazon's queue a night takes, without a gap and with one."""

from benchmarks.nights import QUEUE_SECONDS, run_night
from benchmarks.rig import judge, open_rig

with open_rig() as rig, rig.prefect_server():
    for name, gap_days, target in (("a night", 0, 1.25), ("with a 45-day gap", 45, 1.35)):
        night = run_night(rig, gap_days=gap_days)
        print(f"{name:18} {night}")
        waits = night.cost.seconds / QUEUE_SECONDS
        judge(f"{name}, in queue waits", waits, f"at most {target}", waits <= target)

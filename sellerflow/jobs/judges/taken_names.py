"""Tell the user of a table or view of ours that is not under its documented name, because theirs had it first."""

from datetime import datetime

from sellerflow.health.verdict import State, Verdict
from sellerflow.runtime import Runtime
from sellerflow.warehouse.taken_names import fallback_name


async def judge_taken_names(runtime: Runtime, _now: datetime) -> list[Verdict]:
    return [
        Verdict(
            kind="database",
            subject=name,
            state=State.NOTICE,
            reason=f"your own {name} had this name first and is untouched, so sellerflow's is {fallback_name(name)}",
            fix=f"Nothing needs doing. To give sellerflow the name, rename yours while no run is at work, "
            f"then run `ALTER TABLE {fallback_name(name)} SET SCHEMA {name.partition('.')[0]}`.",
            dedup_key="taken",
        )
        for name in sorted(runtime.warehouse.taken_names)
    ]

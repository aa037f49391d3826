"""The faults and events that a campaign of enough seeds must have had."""

INJECTED_FAULTS = {
    *("429", "5xx", "dropped connection", "lost answer", "cut-off answer", "cut-off download"),
    *("expired token", "expired link", "slow report", "change during a submission", "two workers at once"),
    *("killed run", "Postgres restart", "Redis restart"),
    *("fault in orders", "fault in FBA stock", "fault in payouts", "fault in exchange rates"),
}
FEED_EVENTS = {
    *("refused field", "cleared field", "SKU with DEFAULT and FBA", "SKU with FBA only", "code 4000000"),
    *(
        "issue with no code",
        "publication for all tables",
        "SKU listed later",
        "reading refused",
        "ended sale",
    ),
    *("offer for another audience", "half-written file", "short file", "mass price move", "creeping prices"),
    *("marketplace that left and returned", "order during a run", "pause during a run", "discard", "undo"),
    *("hold released", "restore", "inventory feed", "price feed", "listing feed"),
}
ONLY_ON_THE_INJECTED_CLOCK = {
    "payout that ties",
    "repeated hour",
    "feed never finished",
    "frozen file dated in the future",
    "prices read from a listings report",
    "price file parsed by column",
    "first prices copied without a merge",
    "repeated prices recorded without a merge",
    "step from a kept scan",
}
ONLY_IN_REAL_PROCESSES = {"Prefect restart", "stalled enqueue", "stalled sender"}


def missing_faults(seeds_run, counts):
    """`seeds_run` counts the seeds of each form, and `counts` has what occurred in them, by form."""
    missing = []
    if seeds_run["night_seed"] >= 8 and seeds_run["feed_seed"] >= 4:
        expected = INJECTED_FAULTS | FEED_EVENTS | ONLY_ON_THE_INJECTED_CLOCK
        occurred = counts["night_seed"] + counts["feed_seed"]
        missing += [f"{name}, on the injected clock" for name in expected - occurred.keys()]
    if seeds_run["process_seed"] >= 20:
        expected = INJECTED_FAULTS | FEED_EVENTS | ONLY_IN_REAL_PROCESSES
        missing += [f"{name}, through real processes" for name in expected - counts["process_seed"].keys()]
    return sorted(missing)

# `sellerflow deploy` applies this file, after it has made the pool, the blocks and the variable below.
# From then on, `prefect deploy --all` works too. It leaves the schedules alone: they are the [schedules] settings.
name: sellerflow

# A worker runs the installed package, so there is no code to fetch.
pull: []

definitions:
  common: &common
    tags: [sellerflow]
    work_pool:
      name: "{{ prefect.variables.sellerflow_pool }}"
  # An account's own run. Its parent limits how many there are, and reports a failure.
  # So it has no concurrency limit, and lacks the tag that the failure automation matches.
  child: &child
    tags: [sellerflow-account]
  backfill: &backfill
    entrypoint: flows.backfill.backfill
    # The form's schema does not allow a null date. The flow checks its own parameters.
    enforce_parameter_schema: false
  # If the previous run is still running, the new run is cancelled, since it would do the same work.
  # That also clears the runs that pile up in an outage.
  alone: &cancel_new {limit: 1, collision_strategy: CANCEL_NEW}
  # The new run waits, since it may have other parameters than the one that is running.
  # When a run starts, it cancels the overdue runs that have its parameters.
  enqueue: &enqueue {limit: 1, collision_strategy: ENQUEUE}

deployments:
  - <<: *common
    name: nightly
    entrypoint: flows.nightly.nightly
    description: Reads the recent days from Amazon again, heals every gap, and judges every source.
    enforce_parameter_schema: false
    concurrency_limit: *enqueue

  - <<: [*child, *common]
    name: nightly-account
    entrypoint: flows.per_account.night.nightly_account
    description: One account's part of a night. With pool.run_per_account, nightly starts it.

  - <<: [*common, *backfill]
    name: backfill
    description: Collects late reports and heals every gap. To read a range again at once, run backfill-dates.
    concurrency_limit: *enqueue

  - <<: [*common, *backfill]
    name: backfill-dates
    description: Reads a range of days again, and replaces what is stored. Start it with Custom run.

  - <<: *common
    name: freshness
    entrypoint: flows.freshness.freshness
    description: Judges every source, and alerts when one goes stale or recovers.
    concurrency_limit: *cancel_new

  - <<: *common
    name: feeds-inventory
    entrypoint: flows.feeds.feeds
    description: Records each account's stock source, then sends unless a sender is at work.
    parameters: {record: inventory}
    concurrency_limit: *enqueue

  - <<: *common
    name: feeds-price
    entrypoint: flows.feeds.feeds
    description: Records each account's price source, then sends unless a sender is at work.
    parameters: {record: price}
    concurrency_limit: *enqueue

  - <<: *common
    name: feeds-listing
    entrypoint: flows.feeds.feeds
    description: Records each account's listing source, then sends unless a sender is at work.
    parameters: {record: listing}
    concurrency_limit: *enqueue

  - <<: *common
    name: feeds-send
    entrypoint: flows.feeds.feeds
    description: Sends what was deferred, and collects Amazon's results. For a full resend, start it with Custom run.
    parameters: {record: none}
    # A stalled run keeps its slot for minutes. The second slot lets the next run take the account over.
    concurrency_limit: {limit: 2, collision_strategy: ENQUEUE}

  - <<: [*child, *common]
    name: feeds-account
    entrypoint: flows.per_account.feeds.feeds_account
    description: One account's part of a feed run. With pool.run_per_account, the four deployments of the feeds flow start it.

  - <<: *common
    name: feeds-audit
    entrypoint: flows.feeds.feeds_audit
    description: Reads listings back from Amazon, and reports unknown SKUs, FBA SKUs and drift.
    concurrency_limit: *enqueue

  - <<: *common
    name: feeds-release
    entrypoint: flows.feeds.feeds_release
    description: Passes changes that a guard holds. Quick run passes all of them, and Custom run lets you choose.

  - <<: *common
    name: feeds-pause
    entrypoint: flows.feed_controls.feeds_pause
    description: Stops all sending until feeds-resume is run. Quick run pauses every account.

  - <<: *common
    name: feeds-resume
    entrypoint: flows.feed_controls.feeds_resume
    description: Ends a pause. Quick run resumes every account.

  - <<: *common
    name: feeds-discard
    entrypoint: flows.feed_controls.feeds_discard
    description: Drops changes that have not gone, held ones included. A first run shows them, and gives a code to confirm with.

  - <<: *common
    name: feeds-undo
    entrypoint: flows.feed_controls.feeds_undo
    description: Wants the earlier prices again. A first run shows them, and gives a code to confirm with.

  - <<: *common
    name: feeds-explain
    entrypoint: flows.feed_controls.feeds_explain
    description: Says why Amazon shows what it does for a SKU. Quick run lists every hold.

  - <<: *common
    name: feeds-forget
    entrypoint: flows.feed_controls.feeds_forget
    description: Stops managing SKUs. Start it with Custom run.

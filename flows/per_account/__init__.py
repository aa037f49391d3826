"""With `pool.run_per_account`, a deployment's run (the parent) gives each account a run of its own (a child).

A child is a run of another deployment, which has no schedule and no concurrency limit, and lacks the tag that the
failure automation matches. So only the parent alerts, and only the parent counts as a sign of life.
"""

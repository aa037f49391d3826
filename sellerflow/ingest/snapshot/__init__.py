"""Parts for a source that is read whole at each pull, so that a missed day is no gap."""

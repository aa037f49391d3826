"""The work that spans every source: plan, check and prune."""

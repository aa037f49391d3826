"""Ad reports: plan their windows, wait for them, load them and judge their freshness."""

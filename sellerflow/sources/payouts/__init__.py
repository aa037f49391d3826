"""Each account's payouts, read from Amazon's financial event groups and checked against their transactions."""

"""Each account's financial transactions, read from Amazon a UTC day at a time."""

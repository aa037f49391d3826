"""Parts for a source that is read one UTC day at a time, with one stream of days for each account."""

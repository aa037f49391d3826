"""The path of one ad report, from its request to its table."""

"""Storing the values that a seller wants on Amazon. Nothing here calls Amazon. Start at `sources.py`."""

"""Requesting ad reports on Reporting v3 and v1, and loading them into their tables."""

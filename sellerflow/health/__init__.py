"""Verdicts on freshness, and their rules."""

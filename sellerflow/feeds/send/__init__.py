"""Sending pending changes to Amazon, and collecting the results."""

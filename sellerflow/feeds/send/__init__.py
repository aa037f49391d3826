"""Sending pending changes to Amazon and collecting the results. Start at `sender.py`."""

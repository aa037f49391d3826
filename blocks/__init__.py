"""Prefect blocks, which hand the settings to a run."""

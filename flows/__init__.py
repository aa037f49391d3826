"""Prefect flows and tasks: wiring and policy only."""

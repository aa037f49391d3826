"""Prefect blocks, from which a worker's runs read the settings."""

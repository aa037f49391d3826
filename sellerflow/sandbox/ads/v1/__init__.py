"""Reporting API v1, served from the same figures as v3."""

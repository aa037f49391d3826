"""Reporting API v3."""

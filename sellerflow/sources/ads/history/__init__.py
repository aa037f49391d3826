"""Importing a user's own campaign history."""

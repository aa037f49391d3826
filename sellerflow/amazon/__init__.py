"""Clients for Amazon's APIs. They translate calls and errors, and leave retries to their callers."""

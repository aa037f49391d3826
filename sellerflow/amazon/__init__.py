"""Clients for Amazon's APIs. They translate calls and errors, and never wait or retry."""

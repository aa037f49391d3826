"""Judging every source, and telling people."""

"""Parsing a seller's file or rows into changes. Start at `reading.py`."""

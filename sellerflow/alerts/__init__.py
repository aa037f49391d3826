"""Alerts: the channels, the record of what each was sent, and the text of a message."""

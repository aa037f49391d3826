"""Telling people: the channels, what each has heard, and the words of a message."""

"""Checks of every connection and setting. They only read: nothing changes on Amazon, and no alert is sent."""

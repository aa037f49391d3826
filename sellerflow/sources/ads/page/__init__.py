"""The sections of the page that show ads."""

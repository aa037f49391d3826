"""Writing the settings file: its first version, and the Ads refresh token."""

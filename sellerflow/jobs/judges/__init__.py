"""The verdicts that belong to no source."""

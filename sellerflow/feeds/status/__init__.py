"""What people are told about feeds: counts by marketplace, health verdicts, and the text of each command."""

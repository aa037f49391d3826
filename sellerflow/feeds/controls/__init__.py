"""What an operator can do to feeds. Each function serves a command and a flow alike, and returns a summary."""

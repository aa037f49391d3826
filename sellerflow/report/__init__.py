"""The business page and the health page as one file, and health as images. Each reads a fixed span of recent days."""

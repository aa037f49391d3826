"""Health with pictures, as one page and as images. Each section reads a fixed span of recent days."""

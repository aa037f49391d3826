"""SVG pictures and charts, from which sources and feeds make their sections of the page."""

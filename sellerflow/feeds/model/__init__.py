"""The values and decisions of feeds. Nothing here does I/O."""

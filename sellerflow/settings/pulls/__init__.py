"""The tables that tune the pulls, a module for each source."""

"""Measurements of speed and memory. Each module is one command: `scripts/bench NAME`. They need Linux."""

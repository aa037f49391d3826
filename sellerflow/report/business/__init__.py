"""The business page. `contents` reads the warehouse, and the other modules are pure functions of what it read."""

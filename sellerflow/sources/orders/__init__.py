"""Orders, from the all-orders reports: the history by order date, and then every change by last update."""

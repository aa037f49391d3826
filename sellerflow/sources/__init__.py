"""What is pulled into the warehouse, a folder for each source."""

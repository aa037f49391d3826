"""What starts flows: the command line, the work pool and the local stack."""

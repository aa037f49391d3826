"""What starts flows: the command line, provisioning of a Prefect server, the local stack and the demo."""

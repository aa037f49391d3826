"""Which Prefect server a command uses, and what happens when it stops answering."""

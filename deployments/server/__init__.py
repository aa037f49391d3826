"""Which Prefect server a command uses, and what happens when it stops answering.

Prefect reads its environment on import. These modules set that environment, so they import Prefect lazily.
"""

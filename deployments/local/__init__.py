"""What a command runs on this machine: a flow, a deploy, the sandbox, or the stack of `up`.

These modules load before `prepare_prefect` has run, so they import Prefect, and modules that import it, lazily.
"""

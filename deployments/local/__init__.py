"""What a command runs on this machine: a flow, a deploy, the sandbox, or the stack of `up`."""

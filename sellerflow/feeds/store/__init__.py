"""The feed tables: the queue of pending changes, the guards, the submissions and the pause."""

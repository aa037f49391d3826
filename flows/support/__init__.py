"""What the flows share: tasks, final states, logs and artifacts."""

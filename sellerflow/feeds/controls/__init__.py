"""What an operator can do to feeds: pause, release, discard, undo, explain and forget. Commands and flows share it."""

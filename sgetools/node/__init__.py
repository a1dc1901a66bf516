"""What the hooks and the watcher share on an execution host."""

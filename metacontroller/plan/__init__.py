"""Pure decisions: what to write, and why."""

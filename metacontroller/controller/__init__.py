"""The lifetime of one controller: starting and stopping it, its event handlers, workers and status."""

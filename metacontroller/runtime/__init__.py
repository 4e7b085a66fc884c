"""Queue, backoff, metrics and logging."""

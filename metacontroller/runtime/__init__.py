"""What any long-running program needs: a clock, tasks, a work queue, logs and metrics."""

"""The process: settings, supervisor, leadership, health and metrics."""

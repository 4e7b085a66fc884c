"""The same work for our manager and, optionally, the Go original, each on fresh control planes."""

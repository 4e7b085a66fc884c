"""The same work for our manager and, optionally, a peer, each on fresh control planes."""

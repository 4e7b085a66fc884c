"""The API server's client, and the caches of its objects."""

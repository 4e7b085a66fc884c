"""Talking to the API server, and caching what it holds."""

"""Finds the API server's address and our credentials, following the rules of kubectl and client-go."""

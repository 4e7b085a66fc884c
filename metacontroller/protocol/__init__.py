"""Hook requests and replies."""

"""Children that wait for one another: readiness, and the order of creations, updates and deletions."""

"""Leader election, and the Lease that it shares with sharding."""

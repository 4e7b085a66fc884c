"""Implements leader election, and the handling of the Lease that it has in common with sharding."""

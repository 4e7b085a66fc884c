"""Divides every controller's parents among the replicas that share a Lease."""

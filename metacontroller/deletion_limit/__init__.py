"""Implements deletionLimit, which counts a controller's deletions and holds them once there are too many."""

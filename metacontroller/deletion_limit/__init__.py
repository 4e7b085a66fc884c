"""deletionLimit: counts one controller's deletions, and holds them once there are too many."""

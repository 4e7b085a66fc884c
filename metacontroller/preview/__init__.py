"""`metacontroller plan`: runs the daemon's own sync against a live cluster, and holds every write back."""

"""`metacontroller plan`: runs the daemon's own sync against a live cluster, without making any write."""

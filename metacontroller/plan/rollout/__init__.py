"""Changes that take several syncs: rolling updates, and replacing a StatefulSet under its Pods."""

"""A local control plane, and the loop for writing hooks against it."""

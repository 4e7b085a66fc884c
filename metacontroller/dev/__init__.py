"""A local control plane, and the edit loop of `metacontroller dev` that runs a hook against it."""

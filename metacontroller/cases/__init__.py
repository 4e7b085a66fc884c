"""`metacontroller test`: runs the cases of a hook against the local cluster."""

"""`metacontroller test`: runs a hook's test cases against a local cluster."""

"""`metacontroller explain`: reads the facts about an object, and diagnoses it with the daemon's code."""

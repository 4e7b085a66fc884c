"""Patches: the fields that a hook sets on objects that its parent does not own. Start at `patches.py`."""

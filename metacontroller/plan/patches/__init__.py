"""Fields that a hook sets on objects which its parent does not own."""

"""Which objects are a parent's children, and which of them may be adopted or deleted."""

"""What may be wrong with an object, by subject. `diagnosis` puts these in order."""

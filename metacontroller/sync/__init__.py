"""One sync of one parent: reading, calling hooks and writing. The decisions are in `plan`."""

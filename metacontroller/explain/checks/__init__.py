"""The checks that `explain` runs on the facts. Each yields findings, with their remedies."""

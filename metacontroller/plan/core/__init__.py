"""The values that all planners share: what a sync observes, what it plans, and what the outcome is."""

"""Calling users' webhooks."""

"""Decides whether one existing child differs from the hook's reply, and how to update or replace it.

Start at `child.py`, which explains the approach.
"""

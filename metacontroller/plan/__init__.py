"""Decides what each sync writes, and why. Nothing in this package does I/O or reads a clock.

Start at `plan/sync.py`, which plans the hook's reply, or at `plan/lifecycle.py`, which plans the writes that
come before the hook call.
"""

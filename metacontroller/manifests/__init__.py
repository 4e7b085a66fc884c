"""Reads users' YAML and JSON files as kubectl does, for every command that takes files."""

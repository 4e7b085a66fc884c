"""Installs, upgrades and uninstalls the daemon, and computes the minimal RBAC for given controllers."""

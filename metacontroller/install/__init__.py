"""Apply-like installation, and the least RBAC for given controllers."""

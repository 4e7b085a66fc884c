"""The tests. They mirror the package; `scenarios` drives the whole daemon through `rig`."""

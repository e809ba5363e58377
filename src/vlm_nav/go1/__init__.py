"""The Unitree Go1's high-level UDP interface."""

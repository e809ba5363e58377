"""Language-driven navigation for the Unitree Go1."""

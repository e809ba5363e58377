"""Gazebo, its worlds and the scorer: the only code that may read the truth."""

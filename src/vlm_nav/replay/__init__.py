"""Runs perception and memory on a recorded ROS 2 bag, with no ROS and no motion."""

"""Brings Gazebo, furniture, messages and models into the user's cache."""

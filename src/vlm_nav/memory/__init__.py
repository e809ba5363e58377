"""What the robot has seen, and where: objects with their evidence, and the views behind them."""

"""A neural network whose hidden layer is trained to look alike in both domains."""

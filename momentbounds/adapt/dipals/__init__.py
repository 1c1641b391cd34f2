"""Domain-invariant partial least squares, Algorithm 5.2 of the thesis."""

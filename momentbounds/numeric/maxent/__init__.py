"""Maximum-entropy densities on an interval, fitted to moments."""

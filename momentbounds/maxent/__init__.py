"""`fit_maxent` and `fit`: maximum-entropy densities."""

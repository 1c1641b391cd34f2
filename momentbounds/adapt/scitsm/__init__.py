"""Scenario-invariant time series mapping, Algorithm 5.1 of the thesis."""

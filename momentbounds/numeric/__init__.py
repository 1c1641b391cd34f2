"""Numerical work on moments and densities. Knows no theorem."""

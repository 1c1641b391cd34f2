"""Fits of two or three columns to their cross moments."""

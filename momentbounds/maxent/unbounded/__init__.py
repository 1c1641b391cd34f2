"""Fits on a half-line or the line."""

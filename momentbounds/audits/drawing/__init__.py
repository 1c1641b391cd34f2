"""Rows in a random order, in a file that people label."""

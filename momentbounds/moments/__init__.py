"""Moments of tables, their exact bases, and sketches."""

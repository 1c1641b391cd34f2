"""Bounds on one metric in terms of another, along the relation graph."""

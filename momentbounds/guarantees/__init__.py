"""Joins statements and numbers."""

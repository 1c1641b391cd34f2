"""A calculator for moment-based domain-adaptation bounds."""

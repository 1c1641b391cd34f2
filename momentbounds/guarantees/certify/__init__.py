"""Certificates C1 and C2: bounds on the target risk from data, given epsilon."""

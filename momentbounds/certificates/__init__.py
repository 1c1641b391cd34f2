"""`certify`: bounds C1 and C2 on the target risk from data, given epsilon."""

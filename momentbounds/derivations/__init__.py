"""`derive`: the constants of the thesis, derived step by step."""

"""`evaluate` and `plan`: the thesis's Theorem 3.2 and its variants."""

"""`check` and `sweep`: the theorems set beside measured gaps."""

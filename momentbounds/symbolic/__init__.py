"""Constants and statements in SymPy. This layer never sees data."""

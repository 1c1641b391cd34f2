"""The records, grouped by subject."""

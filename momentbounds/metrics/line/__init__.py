"""The metrics of one column: between two distributions on the real line."""

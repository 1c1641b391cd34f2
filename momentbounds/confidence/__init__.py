"""Confidence limits, and the ledger that their levels come from."""

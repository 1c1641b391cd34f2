"""The central moment discrepancy (CMD) of two samples."""

"""`cmd`: the central moment discrepancy, as a number or a loss."""

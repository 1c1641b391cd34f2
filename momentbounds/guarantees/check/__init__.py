"""Sets each theorem beside the gap that it bounds."""

"""The papers' errors, each with evidence that recomputes."""

"""`distance` and `distances`: from two sides and a metric's name to a number."""

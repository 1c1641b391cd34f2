"""`distance` and `distances`: metrics between samples and distributions."""

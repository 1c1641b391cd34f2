"""The quantities that the catalogue's bounds need from data."""

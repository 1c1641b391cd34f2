"""`chain`: one metric bounded by another, along the relation graph."""

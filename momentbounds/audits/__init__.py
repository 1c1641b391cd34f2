"""`audit`: what labelled rows alone prove about a risk."""

"""From the user's tables and options to the rows of a certificate."""

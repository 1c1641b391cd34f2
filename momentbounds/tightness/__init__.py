"""How tight a bound is: the search for the pair that comes closest to it."""

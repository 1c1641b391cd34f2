"""Result types, errors and rounding to the safe side."""

"""From a table's columns to each row's loss, for `certify` and `audit`."""

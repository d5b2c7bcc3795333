"""The feature sweep: a table of features, and the ways in which users call them."""

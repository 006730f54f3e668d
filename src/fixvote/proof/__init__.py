"""The checks between a passing trial and "verified"."""

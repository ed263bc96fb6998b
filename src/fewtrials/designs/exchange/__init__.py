"""Designs by coordinate exchange, which needs no list of candidates and allows for groups of runs."""

"""Tallies, fits and intervals."""

"""Algorithms that decide what to try next."""

"""Candidates, the conditions on them, and their rows under a model."""

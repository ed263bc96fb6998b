"""Outcomes, their noise and their blocks, and the models that are fitted to them."""

"""Factors and conditions: points, and their rows under a model."""

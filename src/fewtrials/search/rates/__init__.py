"""Rates under the shrinkage model: comparisons within blocks, a verdict, and traffic shares."""

"""The default strategy: plans and verdicts from the Gaussian process."""

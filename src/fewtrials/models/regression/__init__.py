"""The classical analysis of a finished experiment, and the power of a planned one."""

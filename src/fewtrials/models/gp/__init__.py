"""The default model: a Gaussian process over all interactions, with the higher orders shrunk the most."""

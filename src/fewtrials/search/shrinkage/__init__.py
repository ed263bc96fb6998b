"""The default model of a study: all interactions, with the higher orders shrunk the most."""

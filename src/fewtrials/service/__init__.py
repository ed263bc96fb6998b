"""The HTTP service. It needs the `serve` extra, and nothing imports it but the command."""

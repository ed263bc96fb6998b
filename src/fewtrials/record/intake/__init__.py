"""A table of results on its way into a study: read, compared with what is held, and written once."""

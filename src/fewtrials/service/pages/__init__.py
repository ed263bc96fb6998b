"""The pages. A view takes a `Visit` and gives a `Reply`; all but those of bandits run as jobs."""

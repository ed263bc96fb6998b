"""What a study holds: its settings, its entries, the state that they give, and the intake of results."""

"""The parts of BestArm: fits, bets, accounts, plans and what is believed of the noise."""

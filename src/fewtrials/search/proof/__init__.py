"""A study under a model that the user named: the proof of BestArm, and checks on what it assumes."""
